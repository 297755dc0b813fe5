/* Times alone. */
#include "preload.h"

void counting_begin(struct counting *counting, uint64_t call)
{
    (void)counting;
    (void)call;
}

void counting_for_markers(struct counting *counting, unsigned team_size, bool has_grown)
{
    (void)counting;
    (void)team_size;
    (void)has_grown;
}

void counting_enter(struct counting *counting) { (void)counting; }
void counting_leave(struct counting *counting) { (void)counting; }
void counting_end(struct counting *counting) { (void)counting; }

bool marker_counting_begin(struct visit *visit)
{
    (void)visit;
    return false;
}

void marker_counting_end(struct visit *visit) { (void)visit; }

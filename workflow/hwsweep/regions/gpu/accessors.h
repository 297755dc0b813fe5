/* Lets one source serve every placement of its arrays.
 * docs/reference/placement.md lists the names without HW_.
 * For each array, accessors.py defines its type and extents, and two macros that complete a name:
 * HW_FROM_name with PLAIN, READONLY or CONSTANT, and HW_HELD_name with DIRECT or STAGED. */

/* A plain pointer has no `restrict`, or the compiler would take the read-only path by itself. */
#define HW_ARGUMENT(name) HW_FROM_##name(HW_POINTER)(HW_TYPE_##name) name
#define HW_POINTER_PLAIN(type) GLOBAL type *
#define HW_GET_PLAIN(type, name, at) (*(GLOBAL const type *)(name + (at)))

#ifdef __OPENCL_VERSION__
#define HW_POINTER_READONLY(type) __global const type *restrict
#define HW_POINTER_CONSTANT(type) __constant type *
#define HW_GET_READONLY HW_GET_PLAIN
#define HW_GET_CONSTANT(type, name, at) (*(__constant type *)(name + (at)))
#define HW_IN_LOCAL __local
#else
#define HW_POINTER_READONLY HW_POINTER_PLAIN
#define HW_POINTER_CONSTANT HW_POINTER_PLAIN
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 320
#define HW_GET_READONLY HW_GET_PLAIN
#else
#define HW_GET_READONLY(type, name, at) __ldg((const type *)(name + (at)))
#endif
#define HW_GET_CONSTANT(type, name, at) (*(const type *)((const HW_TYPE_##name *)hw_constant_##name + (at)))
#define HW_IN_LOCAL
#endif

/* The tracer defines these to note each access. */
#ifndef HW_SEEN
#define HW_SEEN(kind, name, width, at) (at)
#define HW_STAGE_DIRECT(name, top, left) ((void)0)
#endif

#define HW_FLAT(name, row, column) ((row) * HW_COLUMNS_##name + (column))
#define HW_GET_DIRECT(type, width, name, row, column) \
    HW_FROM_##name(HW_GET)(type, name, HW_SEEN(HW_READS, name, width, HW_FLAT(name, row, column)))
#define HW_GET_STAGED(type, width, name, row, column) \
    (*(HW_IN_LOCAL const type *)(hw_tile_##name + \
        ((row) - hw_top_##name) * HW_PITCH_##name + (column) - hw_left_##name))

#define READ(name, at) READ_2D(name, 0, at)
#define READ_2D(name, row, column) HW_HELD_##name(HW_GET)(HW_TYPE_##name, 1, name, row, column)
#define WRITE(name, at, value) (name[HW_SEEN(HW_WRITES, name, 1, at)] = (value))
#define WRITE_VECTOR(width, name, at, from) \
    STORE_VECTOR(width, name + HW_SEEN(HW_WRITES, name, width, at), from)

/* A pitch that is no multiple of the width leaves the vectors unaligned, so they go one by one. */
#define READ_VECTOR(width, to, name, row, column) do { \
    if (HW_HELD_##name(HW_ALIGNED)(name, width)) { \
        const HW_JOIN(HW_VECTOR, width) hw_got = \
            HW_HELD_##name(HW_GET)(HW_JOIN(HW_VECTOR, width), width, name, row, column); \
        HW_JOIN(HW_UNPACK, width)((to), hw_got); \
    } else { \
        UNROLL_ALL \
        for (int hw_part = 0; hw_part < (width); hw_part++) \
            (to)[hw_part] = READ_2D(name, row, (column) + hw_part); \
    } \
} while (0)
#define HW_ALIGNED_DIRECT(name, width) 1
#define HW_ALIGNED_STAGED(name, width) (HW_PITCH_##name % (width) == 0)
#define HW_VECTOR1 float
#define HW_VECTOR2 float2
#define HW_VECTOR4 float4
#define HW_UNPACK1(to, got) to[0] = got
#define HW_UNPACK2(to, got) to[0] = got.x, to[1] = got.y
#define HW_UNPACK4(to, got) to[0] = got.x, to[1] = got.y, to[2] = got.z, to[3] = got.w

/* The first barrier lets every item finish with the tile before. */
#define STAGE(name, top, left) HW_HELD_##name(HW_STAGE)(name, top, left)
#define HW_STAGE_STAGED(name, top, left) do { \
    hw_top_##name = (top), hw_left_##name = (left); \
    BARRIER(); \
    HW_FILL(name); \
    BARRIER(); \
} while (0)
#define HW_DECLARE(name) \
    LOCAL HW_TYPE_##name hw_tile_##name[HW_HEIGHT_##name * HW_PITCH_##name]; \
    int hw_top_##name = 0, hw_left_##name = 0
/* Past the array's edge, the tile repeats it. */
#define HW_FILL(name) \
    for (int hw_at = (LOCAL_ID(2) * HW_ITEMS_Y + LOCAL_ID(1)) * HW_ITEMS_X + LOCAL_ID(0); \
         hw_at < HW_HEIGHT_##name * HW_WIDTH_##name; hw_at += HW_ITEMS_X * HW_ITEMS_Y * HW_ITEMS_Z) \
        hw_tile_##name[hw_at / HW_WIDTH_##name * HW_PITCH_##name + hw_at % HW_WIDTH_##name] = \
            HW_GET_DIRECT(HW_TYPE_##name, 1, name, \
                max(0, min(hw_top_##name + hw_at / HW_WIDTH_##name, HW_ROWS_##name - 1)), \
                max(0, min(hw_left_##name + hw_at % HW_WIDTH_##name, HW_COLUMNS_##name - 1)))

parameters:
  GROUP_X: {values: [16, 32, 64], kind: work-group size}
  GROUP_Y: {values: [4, 8, 16], kind: work-group size}
  TILE_X: {values: [32, 64, 128], kind: tile size}
  TILE_Y: {values: [16, 32, 64], kind: tile size}
  LOCAL_POWER: {values: [0, 1], kind: local memory}
  PRIVATE_NEXT: {values: [0, 1], kind: private memory}
  UNROLLING: {values: [1, 2, 4], kind: unrolling}
constraints:
  - TILE_X % GROUP_X == 0
  # An item has at most 8 cells, for the sake of its registers.
  - TILE_X * TILE_Y <= 8 * GROUP_X * GROUP_Y
  # Below 48 KiB of local memory: a driver may take a few bytes itself.
  - TILE_X * TILE_Y * (2 - PRIVATE_NEXT + LOCAL_POWER) < 12288
sizes:
  small: {ROWS: 123, COLUMNS: 253}
  medium: {ROWS: 512, COLUMNS: 640}
  large: {ROWS: 6144, COLUMNS: 7168}
arrays:
  temperature: {shape: [ROWS, COLUMNS], fill: [40, 100]}
  power: {shape: [ROWS, COLUMNS], fill: [0, 2]}
  result: {shape: [ROWS, COLUMNS], use: out}
launch:
  function: hotspot
  groups: [COLUMNS / (TILE_X - 8), ROWS / (TILE_Y - 8)]
  group_size: [GROUP_X, GROUP_Y]
operations: 4 * 10 * TILE_X * TILE_Y / (GROUP_X * GROUP_Y)
tolerance: 2e-6

parameters:
  GROUP_X: {values: [8, 16, 32], kind: work-group size}
  GROUP_Y: {values: [8, 16], kind: work-group size}
  ITEM_ROWS: {values: [2, 4, 8], kind: coarsening}
  ITEM_COLUMNS: {values: [2, 4, 8], kind: coarsening}
  VECTOR: {values: [1, 2, 4], kind: vectorisation}
  LOCAL_TILES: {values: [0, 1], kind: local memory}
  TILE_K: {values: [0, 8, 16], kind: tile size}
  PADDING: {values: [0, 4], kind: padding}
  PREFETCH: {values: [0, 1], kind: private memory}
  UNROLLING: {values: [1, 8], kind: unrolling}
constraints:
  - ITEM_COLUMNS % VECTOR == 0
  - (TILE_K > 0) == LOCAL_TILES
  - LOCAL_TILES or not (PADDING or PREFETCH)
  # Every item fetches the same number of whole vectors of each tile.
  - ITEM_ROWS * TILE_K % (GROUP_X * VECTOR) == 0
  - ITEM_COLUMNS * TILE_K % (GROUP_Y * VECTOR) == 0
sizes:
  small: {M: 261, N: 524, K: 36}
  medium: {M: 512, N: 768, K: 512}
  large: {M: 9728, N: 10240, K: 512}
arrays:
  a: {shape: [M, K], fill: [-100, 100], whole: true}
  b: {shape: [K, N], fill: [-100, 100], whole: true}
  c: {shape: [M, N], use: out}
launch:
  function: gemm
  groups: [N / (GROUP_X * ITEM_COLUMNS), M / (GROUP_Y * ITEM_ROWS)]
  group_size: [GROUP_X, GROUP_Y]
operations: K * ITEM_ROWS * ITEM_COLUMNS
expected:
  c: a @ b
tolerance: 0

/* Lets one source build as CUDA and as OpenCL. docs/reference/own-kernels.md lists these names. */
#ifdef __OPENCL_VERSION__

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define KERNEL __kernel
#define GROUP_SHAPE(across, down) __attribute__((reqd_work_group_size(across, down, 1)))
#define FUNCTION static inline
#define GLOBAL __global
#define RESTRICT restrict
#define LOCAL __local __attribute__((aligned(16)))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_ID(axis) ((int)get_local_id(axis))
#define GROUP_ID(axis) ((int)get_group_id(axis))
#define GLOBAL_ID(axis) ((int)get_global_id(axis))
#define RSQRT(value) rsqrt(value)
#define ATOMIC_ADD(to, value) hw_atomic_add(to, value)

/* OpenCL 1.2 cannot add floats atomically. This takes the sum out, puts it back larger, and starts
 * over with whatever another item left there meanwhile. Unlike compare-and-swap, it merges rivals. */
FUNCTION void hw_atomic_add(volatile __global float *to, float value)
{
    while (value != 0.0f)
        value = atomic_xchg(to, atomic_xchg(to, 0.0f) + value);
}

#else

#define KERNEL extern "C" __global__
#define GROUP_SHAPE(across, down) __launch_bounds__((across) * (down))
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define RESTRICT __restrict__
#define LOCAL __shared__ __align__(16)
#define BARRIER() __syncthreads()
#define HW_AXIS(triple, axis) ((int)((axis) == 0 ? triple.x : (axis) == 1 ? triple.y : triple.z))
#define LOCAL_ID(axis) HW_AXIS(threadIdx, axis)
#define GROUP_ID(axis) HW_AXIS(blockIdx, axis)
#define GLOBAL_ID(axis) (GROUP_ID(axis) * HW_AXIS(blockDim, axis) + LOCAL_ID(axis))
#define RSQRT(value) rsqrtf(value)
#define ATOMIC_ADD(to, value) atomicAdd(to, value)

#endif

/* Not every compiler expands a macro after `#pragma unroll`. */
#define HW_PRAGMA(text) _Pragma(#text)
#define UNROLL(count) HW_PRAGMA(unroll count)
#define UNROLL_ALL HW_PRAGMA(unroll)

/* `at < extent`, which costs nothing where whole tiles cover the extent. */
#define WITHIN(at, extent, tile) (((extent) % (tile) == 0) | ((at) < (extent)))

/* 1, 2 or 4 floats in one access to global memory, at a multiple of that many. They pass through
 * plain arrays, since CUDA's vectors have no arithmetic. */
#define HW_JOIN(name, width) name##width
#define LOAD_VECTOR(width, to, from) do { HW_JOIN(HW_LOAD, width)((to), (from)); } while (0)
#define STORE_VECTOR(width, to, from) do { HW_JOIN(HW_STORE, width)((to), (from)); } while (0)
#define HW_LOAD1(to, from) to[0] = from[0]
#define HW_LOAD2(to, from) \
    float2 hw_vector = *(GLOBAL const float2 *)from; \
    to[0] = hw_vector.x, to[1] = hw_vector.y
#define HW_LOAD4(to, from) \
    float4 hw_vector = *(GLOBAL const float4 *)from; \
    to[0] = hw_vector.x, to[1] = hw_vector.y, to[2] = hw_vector.z, to[3] = hw_vector.w
#define HW_STORE1(to, from) to[0] = from[0]
#define HW_STORE2(to, from) \
    float2 hw_vector = {from[0], from[1]}; \
    *(GLOBAL float2 *)to = hw_vector
#define HW_STORE4(to, from) \
    float4 hw_vector = {from[0], from[1], from[2], from[3]}; \
    *(GLOBAL float4 *)to = hw_vector

"""Uses the driver API through ctypes, that is by dlopen and dlsym, with a kernel given as PTX.

It prints, as JSON, the totals that the report must show.
"""

import ctypes as c
import json

PTX = b"""
.version 7.0
.target sm_52
.address_size 64
.visible .entry store(.param .u32 value, .param .u64 address)
{
    .reg .b32 %r; .reg .b64 %a;
    ld.param.u32 %r, [value]; ld.param.u64 %a, [address];
    st.u32 [%a], %r;
    ret;
}
"""
SIZE = c.c_size_t(2 << 20)
cuda = c.CDLL("libcuda.so.1")


def call(name, *arguments):
    result = getattr(cuda, name)(*arguments)
    assert result == 0, f"{name} returned {result}"


def made_by(name, *arguments):
    value = c.c_uint64()
    call(name, c.byref(value), *arguments)
    return value


def main():
    zero = c.c_uint64(0)
    call("cuInit", 0)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    kernel = made_by("cuModuleGetFunction", made_by("cuModuleLoadData", PTX), b"store")

    on_gpu_0 = (c.c_int * 8)(1, 0, 1, 0)  # CUmemAllocationProp: pinned, no export, device 0
    handle = made_by("cuMemCreate", SIZE, on_gpu_0, zero)
    address = made_by("cuMemAddressReserve", SIZE, zero, zero, zero)
    call("cuMemMap", address, SIZE, zero, handle, zero)
    call("cuMemSetAccess", address, SIZE, (c.c_int * 3)(1, 0, 3), c.c_size_t(1))

    host = (c.c_uint32 * 256)()
    shape = (1, 1, 1, 1, 1, 1, 0, None)
    call("cuMemcpyHtoD_v2", address, host, c.c_size_t(1024))
    first = c.c_uint32(7)
    pointers = (c.c_void_p * 2)(c.addressof(first), c.addressof(address))
    call("cuLaunchKernel", kernel, *shape, pointers, None)
    block, size = (c.c_uint64 * 2)(9, address.value + 4), c.c_size_t(16)
    extra = (c.c_void_p * 5)(1, c.addressof(block), 2, c.addressof(size), 0)
    call("cuLaunchKernel", kernel, *shape, None, extra)
    call("cuMemcpyDtoH_v2", host, address, c.c_size_t(8))
    assert host[:2] == [7, 9]

    call("cuMemUnmap", address, SIZE)
    call("cuMemRelease", handle)
    call("cuMemAddressFree", address, SIZE)
    up, down = {"count": 1, "bytes": 1024}, {"count": 1, "bytes": 8}
    print(json.dumps({"kernels": 2, "h2d": up, "d2h": down}))


if __name__ == "__main__":
    main()

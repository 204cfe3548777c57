// Makes every kind of runtime call that memspy records, and checks its own results.
// It prints, as JSON, the totals that the report must show. Exit status 77 means no GPU.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <vector>

#include <cuda_runtime.h>

#define CHECK(call) check((call), #call)

static void check(cudaError_t status, const char *call)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(status));
        exit(1);
    }
}

struct Amount {
    size_t count, bytes;
    void add(size_t size, size_t times = 1)
    {
        count += times;
        bytes += size * times;
    }
};
static Amount h2d, d2h, d2d, h2array, array2h;
static size_t kernels;

static const size_t words = 1 << 16, bytes = words * sizeof(int);

__device__ int table[256];

struct Job {
    char tag;
    int *out;
    double scale;
    const int *in;
};

__global__ void add_one(int *values)
{
    values[blockIdx.x * blockDim.x + threadIdx.x]++;
}

__global__ void run_job(Job job)
{
    job.out[threadIdx.x] = job.in[threadIdx.x] * job.scale;
}

__global__ void no_arguments()
{
}

static void expect(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "wrong result: %s\n", what);
        exit(1);
    }
}

static void round_trip(int *host, int *device, cudaStream_t stream)
{
    host[5] = 41;
    CHECK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault, stream));
    add_one<<<words / 256, 256, 0, stream>>>(device);
    CHECK(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    expect(host[5] == 42, "round trip");
    h2d.add(bytes);
    d2h.add(bytes);
    kernels++;
}

static void host_modes(int *device)
{
    std::vector<int> pageable(words), registered(words + 1024);
    int *pinned, *combined, *mapped, *alias;
    CHECK(cudaMallocHost(&pinned, bytes));
    CHECK(cudaHostAlloc(&combined, bytes, cudaHostAllocWriteCombined));
    CHECK(cudaHostAlloc(&mapped, bytes, cudaHostAllocMapped));
    CHECK(cudaHostRegister(registered.data(), bytes, cudaHostRegisterDefault));
    for (int *host : {pageable.data(), pinned, combined, registered.data()})
        round_trip(host, device, nullptr);
    CHECK(cudaHostGetDevicePointer(&alias, mapped, 0));
    mapped[3] = 7;
    run_job<<<1, 32>>>(Job{'x', device, 2.0, alias});
    no_arguments<<<1, 1>>>();
    kernels += 2;
    int result = 0;
    CHECK(cudaMemcpy(&result, device + 3, sizeof(result), cudaMemcpyDefault));
    d2h.add(sizeof(result));
    expect(result == 14, "struct argument");
    CHECK(cudaHostUnregister(registered.data()));
    for (int *host : {pinned, combined, mapped})
        CHECK(cudaFreeHost(host));
}

static void shaped_copies(int *device)
{
    const size_t width = 100 * sizeof(int), rows = 30, slices = 4;
    std::vector<int> host(words, 3);
    void *pitched;
    size_t pitch;
    CHECK(cudaMallocPitch(&pitched, &pitch, width, rows));
    CHECK(cudaMemset2D(pitched, pitch, 0, width, rows));
    CHECK(cudaMemcpy2D(pitched, pitch, host.data(), width, width, rows, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy2DAsync(host.data(), width, pitched, pitch, width, rows, cudaMemcpyDefault));
    h2d.add(width * rows);
    d2h.add(width * rows);

    cudaMemcpy3DParms box = {};
    box.extent = make_cudaExtent(width, rows, slices);
    box.srcPtr = make_cudaPitchedPtr(host.data(), width, width, rows);
    box.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMalloc3D(&box.dstPtr, box.extent));
    CHECK(cudaMemcpy3D(&box));
    h2d.add(width * rows * slices);

    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    CHECK(cudaMallocArray(&array, &format, 100, rows));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, host.data(), width, width, rows, cudaMemcpyDefault));
    CHECK(cudaMemcpy2DFromArray(host.data(), width, array, 0, 0, width, rows, cudaMemcpyDefault));
    h2array.add(width * rows);
    array2h.add(width * rows);

    CHECK(cudaMemcpyToSymbol(table, host.data(), sizeof(table)));
    CHECK(cudaMemcpyFromSymbol(host.data(), table, sizeof(table)));
    h2d.add(sizeof(table));
    d2h.add(sizeof(table));
    CHECK(cudaMemcpy(device, pitched, width, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpyPeer(device, 0, pitched, 0, width));
    d2d.add(width, 2);
    expect(host[0] == 3 && host[100 * rows - 1] == 3, "shaped copies");
    CHECK(cudaFreeArray(array));
    CHECK(cudaFree(box.dstPtr.ptr));
    CHECK(cudaFree(pitched));
}

static void pools_and_batches(int *pinned, cudaStream_t stream)
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool;
    int *first, *second;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMallocAsync(&first, bytes, stream));
    CHECK(cudaMallocFromPoolAsync(&second, bytes, pool, stream));
    CHECK(cudaMemsetAsync(second, 0, bytes, stream));
    round_trip(pinned, first, stream);
#if CUDART_VERSION >= 13000
    void *to[] = {second, second + 1024, second + 2048};
    const void *from[] = {pinned, pinned + 1024, pinned + 2048};
    size_t sizes[] = {512, 512, 512}, start = 0;
    cudaMemcpyAttributes order = {};
    order.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    CHECK(cudaMemcpyBatchAsync(to, from, sizes, 3, &order, &start, 1, stream));
    h2d.add(512, 3);
#endif
    CHECK(cudaFreeAsync(first, stream));
    CHECK(cudaFreeAsync(second, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaMemPoolDestroy(pool));
}

static void managed(cudaStream_t stream)
{
    int *values;
    CHECK(cudaMallocManaged(&values, bytes));
    values[9] = 1;
#if CUDART_VERSION >= 13000
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
    CHECK(cudaMemAdvise(values, bytes, cudaMemAdviseSetPreferredLocation, gpu));
    CHECK(cudaMemPrefetchAsync(values, bytes, gpu, 0, stream));
#else
    CHECK(cudaMemAdvise(values, bytes, cudaMemAdviseSetPreferredLocation, 0));
    CHECK(cudaMemPrefetchAsync(values, bytes, 0, stream));
#endif
    CHECK(cudaStreamAttachMemAsync(stream, values, 0, cudaMemAttachSingle));
    add_one<<<words / 256, 256, 0, stream>>>(values);
    kernels++;
    cudaEvent_t done;
    CHECK(cudaEventCreate(&done));
    CHECK(cudaEventRecord(done, stream));
    CHECK(cudaStreamWaitEvent(nullptr, done));
    CHECK(cudaEventSynchronize(done));
    CHECK(cudaEventQuery(done));
    CHECK(cudaStreamQuery(stream));
    CHECK(cudaEventDestroy(done));
    expect(values[9] == 2, "managed memory");
    CHECK(cudaFree(values));
}

static void graph(int *pinned, int *device, cudaStream_t stream)
{
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyDefault, stream));
    add_one<<<words / 256, 256, 0, stream>>>(device);
    std::this_thread::sleep_for(std::chrono::milliseconds(600)); // CUPTI gets flushed meanwhile
    CHECK(cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&executable, captured, 0));
    pinned[0] = 0;
    for (int i = 0; i < 3; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    expect(pinned[0] == 3, "graph");
    h2d.add(bytes, 3);
    d2h.add(bytes, 3);
    kernels += 3;
}

static void print(const char *name, Amount amount)
{
    printf(", \"%s\": {\"count\": %zu, \"bytes\": %zu}", name, amount.count, amount.bytes);
}

int main()
{
    int gpus = 0, *device, *pinned;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || !gpus)
        return 77;
    cudaStream_t stream;
    CHECK(cudaMalloc(&device, bytes));
    CHECK(cudaMallocHost(&pinned, bytes));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    host_modes(device);
    shaped_copies(device);
    pools_and_batches(pinned, stream);
    managed(stream);
    graph(pinned, device, stream);
    std::thread(round_trip, pinned, device, nullptr).join();
    expect(cudaMalloc(&device, SIZE_MAX / 2) == cudaErrorMemoryAllocation, "failing call");
    cudaGetLastError();
    try {
        throw std::runtime_error("unwinding still works");
    } catch (const std::runtime_error &) {
        CHECK(cudaStreamDestroy(stream));
    }

    CHECK(cudaDeviceReset());
    CHECK(cudaMalloc(&device, bytes));
    round_trip(std::vector<int>(words).data(), device, nullptr);
    CHECK(cudaDeviceSynchronize());
    printf("{\"kernels\": %zu", kernels);
    print("h2d", h2d);
    print("d2h", d2h);
    print("d2d", d2d);
    print("h2array", h2array);
    print("array2h", array2h);
    puts("}");
    return 0;
}

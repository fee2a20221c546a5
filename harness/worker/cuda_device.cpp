#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "fp4check/kernel.h"
#include "harness/worker/cuda_errors.hpp"
#include "harness/worker/cuda_transfer.hpp"
#include "harness/worker/device.hpp"

namespace fp4check::worker {
namespace {

using worker::require;

// The driver numbers its errors as the runtime does.
void require(CUresult status, std::string_view doing) { worker::require(static_cast<cudaError_t>(status), doing); }

// Looked up at run time, so that the worker also loads where there is no driver.
template <typename Function>
Function* driver_function(const char* name) {
  constexpr unsigned kInterfaceVersion = 12000;
  void* function = nullptr;
  require(cudaGetDriverEntryPointByVersion(name, &function, kInterfaceVersion, cudaEnableDefault, nullptr), name);
  if (function == nullptr) throw CannotCheck(fmt::format("the NVIDIA driver lacks {}; update it", name));
  return reinterpret_cast<Function*>(function);
}

// Grows as needed. It is never given back: the worker ends with its process.
template <bool kPinned>
class Buffer {
 public:
  std::uint8_t* at_least(std::size_t size) {
    if (size <= size_) return static_cast<std::uint8_t*>(data_);
    require(kPinned ? cudaFreeHost(data_) : cudaFree(data_), "freeing a buffer");
    size_ = std::bit_ceil(std::max<std::size_t>(size, 1 << 20));
    require(kPinned ? cudaMallocHost(&data_, size_) : cudaMalloc(&data_, size_), "allocating a buffer");
    // Its unused parts are copied too, which compute-sanitizer would report.
    if (!kPinned) require(cudaMemset(data_, 0, size_), "clearing a buffer");
    require(cudaDeviceSynchronize(), "clearing a buffer");
    return static_cast<std::uint8_t*>(data_);
  }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

// Thrown where an error can only come from the kernel under test.
struct KernelFault {
  cudaError_t status;
};

void blame_kernel(cudaError_t status) {
  if (status != cudaSuccess) throw KernelFault{status};
}

class CudaDevice final : public Device {
 public:
  CudaDevice() {
    require(cudaSetDevice(0), "opening the GPU");
    memory_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    memory_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    require(driver_function<decltype(cuMemGetAllocationGranularity)>("cuMemGetAllocationGranularity")(
                &page_size_, &memory_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
            "asking for the GPU's page size");
    require(cudaDeviceGetAttribute(&grid_.blocks, cudaDevAttrMultiProcessorCount, 0), "querying the GPU");
    require(cudaDeviceGetAttribute(&grid_.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0),
            "querying the GPU");
    require(prepare_transfers(grid_), "loading the harness's kernels");
    for (cudaStream_t* stream : {&stream_, &second_stream_})
      require(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "creating a stream");
  }

  std::int64_t page_size() const override { return static_cast<std::int64_t>(page_size_); }

  Address reserve(std::int64_t size) override {
    CUdeviceptr address = 0;
    require(driver_function<decltype(cuMemAddressReserve)>("cuMemAddressReserve")(&address, size, 0, 0, 0),
            "reserving GPU addresses");
    return address;
  }

  void map(Address address, std::int64_t size) override {
    static const auto create = driver_function<decltype(cuMemCreate)>("cuMemCreate");
    static const auto attach = driver_function<decltype(cuMemMap)>("cuMemMap");
    static const auto release = driver_function<decltype(cuMemRelease)>("cuMemRelease");
    static const auto permit = driver_function<decltype(cuMemSetAccess)>("cuMemSetAccess");
    CUmemGenericAllocationHandle handle = 0;
    require(create(&handle, size, &memory_, 0), fmt::format("allocating {} bytes on the GPU", size));
    require(attach(address, size, 0, handle, 0), "mapping GPU memory");
    require(release(handle), "mapping GPU memory");  // The mapping keeps it alive.
    const CUmemAccessDesc access{memory_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    require(permit(address, size, &access, 1), "mapping GPU memory");
  }

  void unmap(Address address, std::int64_t size) override {
    static const auto detach = driver_function<decltype(cuMemUnmap)>("cuMemUnmap");
    require(detach(address, size), "unmapping GPU memory");
  }

  void fill(Address address, std::int64_t size, std::uint8_t byte) override {
    require(cudaMemsetAsync(reinterpret_cast<void*>(address), byte, size, stream_), "filling GPU memory");
  }

  JobResult run(const Job& job) override {
    if (std::exchange(case_number_, job.case_number) != job.case_number) {
      for (const auto& [arguments, graph] : std::exchange(graphs_, {})) cudaGraphExecDestroy(graph);
    }
    upload(job);
    JobResult result;
    try {
      launch(job, result);
      if (result.launch_error.empty()) download(job, result);
    } catch (const KernelFault& fault) {
      result.fault = describe(fault.status);
    }
    return result;
  }

 private:
  // The device's copy holds the image, then the pieces and its twin's; another buffer holds the first changed input,
  // then c.
  void upload(const Job& job) {
    constexpr std::size_t kPinnedLimit = 4 << 20;  // Pinning more would slow every restart.
    const std::size_t pieces_at = round_up(std::ssize(job.image), 256);
    std::vector<Piece> pieces(job.pieces.begin(), job.pieces.end());
    if (job.twin != nullptr) pieces.insert(pieces.end(), job.twin->pieces.begin(), job.twin->pieces.end());
    const std::size_t size = pieces_at + std::span(pieces).size_bytes();
    std::uint8_t* staged = staged_.at_least(size);
    const std::size_t direct = size > kPinnedLimit ? job.image.size() : 0;
    const std::size_t skipped = direct > 0 ? pieces_at : 0;
    if (direct > 0)
      require(cudaMemcpyAsync(staged, job.image.data(), direct, cudaMemcpyHostToDevice, stream_), "uploading");
    std::uint8_t* pinned = upload_.at_least(size - skipped);
    std::memcpy(pinned, job.image.data(), job.image.size() - direct);
    std::memcpy(pinned + (pieces_at - skipped), pieces.data(), size - pieces_at);
    require(cudaMemcpyAsync(staged + skipped, pinned, size - skipped, cudaMemcpyHostToDevice, stream_), "uploading");

    std::uint8_t* collected = collected_.at_least(kResultAt + job.result.size());
    transfer_ = {staged,
                 reinterpret_cast<const Piece*>(staged + pieces_at),
                 static_cast<int>(job.pieces.size()),
                 collected + kResultAt,
                 job.result_position,
                 reinterpret_cast<unsigned long long*>(collected)};
    download_.at_least(kResultAt + job.result.size());  // Now, since allocating waits for the device.
  }

  void place(const Job& job, bool decoy) {
    blame_kernel(place_pieces(transfer_, decoy, shared_word(job.shared_memory), grid_, stream_));
  }

  int call_on_complete_inputs(const Job& job, bool decoy) {
    place(job, decoy);
    blame_kernel(cudaStreamSynchronize(stream_));
    const int status = job.call(job.launch == Launch::kDefaultStream ? nullptr : stream_);
    blame_kernel(cudaDeviceSynchronize());
    return status;
  }

  void launch(const Job& job, JobResult& result) {
    if (job.launch == Launch::kReplay && graphs_.contains(job.arguments)) return replay(job);
    const bool plain = job.launch == Launch::kDefaultStream || job.launch == Launch::kOwnStream;
    // For the others this is a warm-up: set-up on first use may allocate and wait, as it may before any real capture.
    result.status = call_on_complete_inputs(job, !plain);
    if (plain || result.status != FP4CHECK_OK) return;
    if (is_graph(job.launch)) return capture_and_replay(job, result);
    if (job.twin != nullptr) warm_up_twin(job);
    auto* released = reinterpret_cast<volatile int*>(release_flag_.at_least(sizeof(int)));
    *released = 0;
    blame_kernel(hold_stream(released, stream_));
    if (job.twin == nullptr) {
      place(job, false);
    } else {
      blame_kernel(hold_stream(released, second_stream_));
      job.twin->call(second_stream_);
    }
    result.status = job.call(stream_);
    if (job.twin != nullptr) job.twin->call(second_stream_);
    *released = 1;
  }

  // Leaves the inputs of both calls in place.
  void warm_up_twin(const Job& job) {
    Transfer of_twin = transfer_;
    of_twin.pieces += transfer_.piece_count;
    blame_kernel(place_pieces(of_twin, true, shared_word(job.shared_memory), grid_, second_stream_));
    job.twin->call(second_stream_);
    blame_kernel(cudaDeviceSynchronize());
    place(job, false);
    blame_kernel(cudaDeviceSynchronize());
  }

  void capture_and_replay(const Job& job, JobResult& result) {
    require(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), "starting a capture");
    result.status = job.call(stream_);
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t runnable = nullptr;
    cudaError_t status = cudaStreamEndCapture(stream_, &graph);
    if (status == cudaSuccess) status = cudaGraphInstantiate(&runnable, graph, 0);
    if (status != cudaSuccess) {
      result.launch_error = describe(status);
      return;
    }
    blame_kernel(cudaDeviceSynchronize());
    if (cudaGraphExec_t earlier = std::exchange(graphs_[job.arguments], runnable)) cudaGraphExecDestroy(earlier);
    replay(job);
    cudaGraphDestroy(graph);
  }

  // Twice, since scratch memory that only the host resets is right the first time.
  void replay(const Job& job) {
    for (const bool decoy : {true, false}) {
      place(job, decoy);
      blame_kernel(cudaGraphLaunch(graphs_.at(job.arguments), stream_));
    }
    blame_kernel(cudaStreamSynchronize(stream_));
  }

  void download(const Job& job, JobResult& result) {
    const std::size_t size = kResultAt + job.result.size();
    std::uint8_t* pinned = download_.at_least(size);
    blame_kernel(collect_pieces(transfer_, grid_, stream_));
    blame_kernel(cudaMemcpyAsync(pinned, transfer_.changed_input, size, cudaMemcpyDeviceToHost, stream_));
    blame_kernel(cudaDeviceSynchronize());
    unsigned long long changed = 0;
    std::memcpy(&changed, pinned, sizeof changed);
    if (changed != kNothingChanged) result.changed_input = static_cast<std::int64_t>(changed);
    std::memcpy(job.result.data(), pinned + kResultAt, job.result.size());
  }

  static constexpr std::size_t kResultAt = 16;

  CUmemAllocationProp memory_{};
  std::size_t page_size_ = 0;
  TransferGrid grid_{};
  cudaStream_t stream_ = nullptr, second_stream_ = nullptr;
  std::int64_t case_number_ = 0;
  std::map<std::string, cudaGraphExec_t> graphs_;
  Buffer<false> staged_, collected_;
  Buffer<true> upload_, download_, release_flag_;
  Transfer transfer_{};
};

}  // namespace

std::unique_ptr<Device> open_cuda_device() { return std::make_unique<CudaDevice>(); }

}  // namespace fp4check::worker

#include "ptx/emulator/machine/grid.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "ptx/emulator/machine/block.hpp"

namespace fp4check::ptx::emulator {
namespace {

// A block's shadow memory costs more to set up than a small launch does to run, so blocks are used again.
class BlockPool {
 public:
  std::unique_ptr<Block> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Block>();
    std::unique_ptr<Block> block = std::move(idle_.back());
    idle_.pop_back();
    return block;
  }

  void put_back(std::unique_ptr<Block> block) {
    const std::scoped_lock lock(mutex_);
    if (!block->order.is_near_overflow()) idle_.push_back(std::move(block));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Block>> idle_;
};

BlockPool pool;

class Grid {
 public:
  Grid(const Launch& launch, const GlobalMemory& memory, const Conditions& conditions, Footprint& footprint)
      : launch_(launch), memory_(memory), conditions_(conditions), footprint_(footprint), end_(count_) {}
  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;

  ~Grid() {
    constexpr U64 kLaunchOverhead = 500;
    footprint_.work += work_ + kLaunchOverhead;
    for (std::unique_ptr<Block>& block : blocks_) {
      const Footprint& own = block->footprint;
      for (std::size_t i = 0; i < own.reached.size(); ++i) footprint_.reached[i] |= own.reached[i];
      footprint_.doubts.insert(own.doubts.begin(), own.doubts.end());
      pool.put_back(std::move(block));
    }
  }

  // Each block runs to its end. Threads join in once the work has shown that it is worth starting them.
  void run_in_parallel() {
    constexpr std::chrono::microseconds kWorthAThread(200);
    const auto start = std::chrono::steady_clock::now();
    Block& own = new_block();
    if (launch_.kernel->cancels_clusters && conditions_.sample == nullptr) {
      clusters_of_a_turn_ = 1 + conditions_.seed / 2 % 5;
      end_ = count_ = (count_ + clusters_of_a_turn_ - 1) / clusters_of_a_turn_;
    }
    // A sample shows early whether a huge grid has to be given up.
    const U64 sample = count_ >= 1 << 14 && chosen_.empty() ? 128 : 1;
    std::vector<std::jthread> helpers;
    for (U64 done = 1; run_next(own); ++done) {
      if (done < sample || !helpers.empty() || !std::has_single_bit(done)) continue;
      if (done == sample && sample > 1 && work_ / sample > conditions_.most_work / count_) throw GivenUp();
      const U64 shares = (std::chrono::steady_clock::now() - start) / done * (count_ - done) / kWorthAThread;
      for (U64 i = 1; i < std::min<U64>({shares, conditions_.cores, count_ - done}); ++i) {
        try {
          helpers.emplace_back([this, &block = new_block()] {
            while (run_next(block)) {
            }
          });
        } catch (const std::system_error&) {
          break;  // The system has no thread to spare.
        }
      }
    }
    helpers.clear();
    if (fault_) std::rethrow_exception(fault_);
  }

  // Blocks take turns. More become resident while those that are make no progress, up to what the chip holds.
  void run_interleaved() {
    const U64 room = most_resident_blocks(launch_, conditions_.multiprocessors(launch_.chip));
    backward_ &= count_ <= room;  // Kernels may rely on blocks being started in order, as every GPU does it.
    std::vector<Block*> resident;
    std::vector<Block*> spare;
    bool lets_others_in = conditions_.meanwhile && launch_.kernel->awaits_signals;
    for (U64 window = 1 + conditions_.seed / 2 % 3; next_ < count_ || !resident.empty();) {
      while (next_ < count_ && resident.size() < window) {
        resident.push_back(spare.empty() ? &new_block() : spare.back());
        if (!spare.empty()) spare.pop_back();
        resident.back()->start(index_at(next_++));
      }
      std::erase_if(resident, [&](Block* block) {
        if (run_round(*block)) return false;
        spare.push_back(block);
        return true;
      });
      if (!spare.empty() && std::exchange(lets_others_in, false)) conditions_.meanwhile();
      U32 idle = resident.empty() ? 0 : kRoundsOfAHang;
      for (const Block* block : resident) idle = std::min(idle, block->idle_rounds());
      if (idle >= 4) window = std::min(room, 2 * window);
      if (idle >= kRoundsOfAHang / 16 && idle * resident.size() >= kRoundsOfAHang) resident.front()->report_hang();
    }
  }

  // One cluster at a time, so one that waits for a later one cannot be run.
  void run_in_order() {
    backward_ = false;
    for (Block& block = new_block(); run_next(block);) {
    }
    try {
      if (fault_) std::rethrow_exception(fault_);
    } catch (const Fault& fault) {
      if (fault.kind() != FaultKind::kDeadlock || !launch_.kernel->awaits_signals || count_ == 1) throw;
      throw Unsupported("clusters that may wait for each other");
    }
  }

  // The first and the last block tell how many more there is time for.
  void run_sample(Sample& sample) {
    const U64 all = count_;
    const bool communicate = launch_.kernel->blocks_communicate;
    Block& block = new_block();
    choose(all == 1 ? std::vector<U64>{0} : std::vector<U64>{all - 1, 0});
    U64 most_work = 1;
    while (!is_out_of_time_ && run_next(block)) most_work = std::max(most_work, block.work);
    if (fault_) std::rethrow_exception(fault_);

    choose(is_out_of_time_ ? std::vector<U64>() : sample.further_blocks(launch_.clusters(), most_work));
    const bool is_whole = count_ + 2 >= all;
    if (!communicate) {
      run_in_parallel();
    } else {
      while (!is_out_of_time_ && run_next(block)) {
      }
      if (fault_) std::rethrow_exception(fault_);
    }
    if (!is_whole || has_abandoned_) sample.leave_partial(launch_.moment.task, !communicate);
  }

 private:
  void choose(std::vector<U64> blocks) {
    chosen_ = std::move(blocks);
    end_ = count_ = chosen_.size();
    next_ = 0;
  }

  U64 index_at(U64 turn) const {
    if (!chosen_.empty()) return chosen_[turn];
    return backward_ ? count_ - 1 - turn : turn;
  }

  Block& new_block() {
    const std::scoped_lock lock(mutex_);
    blocks_.push_back(pool.take());
    blocks_.back()->prepare(launch_, memory_, conditions_, watch_);
    return *blocks_.back();
  }

  // Gives up only when a block ends, so that a hang is never taken for slowness.
  bool run_round(Block& block) {
    if (conditions_.sample != nullptr) return run_sampled_round(block);
    if (block.run_round()) {
      if (block.work > conditions_.most_work_of_a_block) block.report_hang();
      return true;
    }
    if (work_.fetch_add(block.work) + block.work > conditions_.most_work) throw GivenUp();
    return false;
  }

  bool run_sampled_round(Block& block) {
    constexpr U32 kRoundsOfAWait = 256;  // For a block that will never run.
    try {
      if (!block.run_round()) {
        work_ += block.work;
        return false;
      }
      const bool waits = launch_.kernel->blocks_communicate && block.idle_rounds() >= kRoundsOfAWait;
      if (!waits && block.work <= conditions_.sample->work_of_a_block()) return true;
      is_out_of_time_ = true;
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): it ends like one that is out of time.
    }
    conditions_.sample->abandon(launch_.moment.task, block.number);
    has_abandoned_ = true;
    work_ += block.work;
    return false;
  }

  // The first block is the one that this thread of the host has; the others are found by that.
  void run_clusters(Block& first, U64 turn_index) {
    Cluster& cluster = cluster_of(first);
    const U64 begin = turn_index * clusters_of_a_turn_;
    cluster.waiting.clear();
    for (U64 end = std::min(begin + clusters_of_a_turn_, volume(launch_.clusters())); end > begin;)
      cluster.waiting.push_back(--end);
    while (!cluster.waiting.empty()) {
      const U64 number = cluster.waiting.back();
      cluster.waiting.pop_back();
      run_cluster(cluster, number);
    }
  }

  // Its blocks take turns.
  void run_cluster(Cluster& cluster, U64 number) {
    cluster.begin(*launch_.kernel);
    const Extent place = position_in(launch_.clusters(), number);
    for (U32 rank = 0; rank < cluster.blocks.size(); ++rank) {
      Extent id = position_in(launch_.cluster, rank);
      for (int axis = 0; axis < 3; ++axis) id[axis] += place[axis] * launch_.cluster[axis];
      cluster.blocks[rank]->start(id, cluster, rank);
    }
    std::vector<Block*> running = cluster.blocks;
    if (backward_) std::ranges::reverse(running);
    while (!running.empty()) {
      std::erase_if(running, [this](Block* block) { return !run_round(*block); });
      if (has_abandoned_ && conditions_.sample != nullptr) {
        for (const Block* block : running) conditions_.sample->abandon(launch_.moment.task, block->number);
        break;
      }
      const auto is_stuck = [](const Block* block) { return block->idle_rounds() >= kRoundsOfAHang; };
      if (!running.empty() && std::ranges::all_of(running, is_stuck)) running.front()->report_hang();
    }
  }

  Cluster& cluster_of(Block& first) {
    const std::scoped_lock lock(mutex_);
    Cluster& cluster = clusters_[&first];
    while (cluster.blocks.size() < volume(launch_.cluster))
      cluster.blocks.push_back(cluster.blocks.empty() ? &first : &new_block());
    return cluster;
  }

  bool run_next(Block& block) {
    const U64 turn = next_++;
    if (turn >= end_) return false;
    try {
      if (volume(launch_.cluster) * clusters_of_a_turn_ > 1) {
        run_clusters(block, index_at(turn));
        return true;
      }
      block.start(index_at(turn));
      while (run_round(block)) {
        if (block.idle_rounds() >= kRoundsOfAHang) block.report_hang();
      }
      return true;
    } catch (...) {
      // The earliest turn wins, so that the report does not depend on the host's threads.
      const std::scoped_lock lock(mutex_);
      if (turn < end_) fault_ = std::current_exception();
      end_ = std::min<U64>(end_, turn);
      return false;
    }
  }

  const Launch& launch_;
  const GlobalMemory& memory_;
  const Conditions& conditions_;
  Footprint& footprint_;
  U64 count_ = volume(launch_.clusters());  // Turns go to whole clusters.
  U64 clusters_of_a_turn_ = 1;              // The first may cancel the others and do their work.
  std::vector<U64> chosen_;                 // Of a sample.
  std::atomic<bool> has_abandoned_ = false, is_out_of_time_ = false;
  bool backward_ = conditions_.seed % 2 == 1;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::atomic<U64> next_ = 0, end_, work_ = 0;
  LaunchWatch watch_;
  std::map<const Block*, Cluster> clusters_;
  std::recursive_mutex mutex_;
  std::exception_ptr fault_;
};

}  // namespace

U32 resident_blocks_per_sm(const Chip& chip, const Kernel& kernel, U64 threads, U64 dynamic_shared_bytes) {
  if (threads == 0 || threads > kernel.max_threads) return 0;
  const U64 shared = kernel.static_shared_bytes + dynamic_shared_bytes + kReservedSharedBytes;
  const U64 warps = (threads + kLanes - 1) / kLanes;
  return static_cast<U32>(
      std::min<U64>({chip.blocks_per_sm, chip.threads_per_sm / (warps * kLanes), chip.shared_bytes_per_sm / shared}));
}

U64 most_resident_blocks(const Launch& launch, U32 multiprocessors) {
  return U64{multiprocessors} *
         resident_blocks_per_sm(launch.chip, *launch.kernel, volume(launch.block), launch.dynamic_shared_bytes);
}

void run_grid(const Launch& launch, const GlobalMemory& memory, const Conditions& conditions, Footprint& footprint) {
  if (!launch.kernel->unsupported.empty()) throw Unsupported(launch.kernel->unsupported);
  footprint.reached.resize(launch.kernel->block_starts.size());
  Sample* sample = conditions.sample;
  if (sample != nullptr && !sample->runs_next_launch()) return sample->leave_partial(launch.moment.task, false);
  Grid grid(launch, memory, conditions, footprint);
  if (sample != nullptr) {
    grid.run_sample(*sample);
  } else if (launch.kernel->blocks_communicate && volume(launch.cluster) > 1) {
    grid.run_in_order();
  } else if (launch.kernel->blocks_communicate) {
    grid.run_interleaved();
  } else {
    grid.run_in_parallel();
  }
}

}  // namespace fp4check::ptx::emulator

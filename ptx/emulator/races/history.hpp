// Who last wrote and read each byte of a region of global memory.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include <memory>
#include "ptx/emulator/machine/kernel.hpp"

namespace fp4check::ptx::emulator {

// One access.
struct Touch {
  enum Flags : U16 {
    kStrong = 1,             // Atomic or volatile.
    kWide = 1 << 1,          // Strong beyond its own block.
    kData = 1 << 2,          // A strong write that is no signal, and ignores what was there.
    kSwap = 1 << 3,          // A compare-and-swap.
    kBulk = 1 << 4,          // By the asynchronous proxy.
    kInFlight = 1 << 5,      // A bulk write that has not been awaited.
    kSettled = 1 << 6,       // A poll has seen it, so it races with nothing any more.
    kAgreedInWarp = 1 << 7,  // Other lanes have written the same value.
    kAgreedWidely = 1 << 8,  // Other warps have.
    kExchanged = 1 << 9,     // A read with that trait.
  };

  U32 task = 0;  // 0 if there was no such access.
  U32 block = 0, time = 0;
  Place place = 0;
  U16 thread = 0, flags = 0;

  bool has(Flags flag) const { return (flags & flag) != 0; }
};

// Atomics of many blocks add up in one place, so the last writer does not stand for all. One more is kept, of another
// block if possible, and so are two readers. A race with a third shows when blocks run in another order.
struct Record {
  Touch writer, other_writer;
  std::array<Touch, 2> readers;
};

// A page has one record until an access covers less than the whole of it, so clearing a large workspace costs little.
class History {
 public:
  // `starts_written` is false for an allocation.
  History(U64 size, bool starts_written, U32 first_writer = 0)
      : size_(size),
        books_((size >> kPageShift) / kPagesOfABook + 1),
        starts_written_(starts_written),
        first_writer_(first_writer) {}

  bool is_written(const Record& record) const { return starts_written_ || record.writer.task != 0; }

  // A large region that one transfer wrote whole is most often a copy of the weights. Until a kernel writes to it, its
  // readers are not told apart, which saves most of the time and can only hide a race.
  std::atomic<U32> sole_writer = 0, last_reader = 0;

  // Notes a write of the whole region without making records, if nothing has touched it yet.
  bool try_first_write(U32 task) {
    const bool is_untouched = first_writer_ == 0 && std::ranges::all_of(books_, &std::vector<Page>::empty);
    if (is_untouched) first_writer_ = task;
    return is_untouched;
  }

  // Calls visit(record, offset, size) for parts that together make up those bytes.
  template <typename Visit>
  void for_each_record(U64 offset, U64 size, const Visit& visit) {
    for (const U64 end = offset + size; offset < end;) {
      const U64 page_begin = offset >> kPageShift << kPageShift;
      const U64 stop = std::min(end, page_begin + kPageBytes);
      Page& page = open_page(offset >> kPageShift);
      const int shift = std::countr_zero(offset | (stop == size_ ? 0 : stop) | kPageBytes);
      if (shift < page.shift) refine(page, std::min(kPageBytes, size_ - page_begin), shift);
      for (const U64 step = U64{1} << page.shift; offset < stop; offset += step)
        visit(page.records[(offset - page_begin) >> page.shift], offset, std::min(step, stop - offset));
    }
  }

  // Whether one of those around that offset, which must have been visited, passes the test. `size` is a power of two.
  template <typename Test>
  bool any_record_near(U64 offset, U64 size, const Test& test) const {
    const U64 number = offset >> kPageShift;
    const Page& page = books_[number / kPagesOfABook][number % kPagesOfABook];
    const U64 begin = offset % kPageBytes / size * size;
    const U64 end = std::min<U64>(((begin + size - 1) >> page.shift) + 1, page.records.size());
    return std::any_of(page.records.data() + (begin >> page.shift), page.records.data() + end, test);
  }

  // The offset of the last record that passes the test, among those of pages that were touched.
  template <typename Test>
  std::optional<U64> find_last(const Test& test) const {
    for (U64 book = books_.size(); book-- > 0;) {
      for (U64 number = books_[book].size(); number-- > 0;) {
        const Page& page = books_[book][number];
        for (U64 i = page.records.size(); i-- > 0;) {
          if (test(page.records[i])) return ((book * kPagesOfABook + number) << kPageShift) + (i << page.shift);
        }
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr int kPageShift = 12;
  static constexpr U64 kPageBytes = U64{1} << kPageShift, kPagesOfABook = 1024;

  struct Page {
    int shift = kPageShift + 1;  // Of the bytes that a record stands for. An untouched page has none.
    std::vector<Record> records;
  };

  Page& open_page(U64 number) {
    std::vector<Page>& book = books_[number / kPagesOfABook];
    if (book.empty()) book.resize(std::min(kPagesOfABook, (size_ >> kPageShift) + 1));
    return book[number % kPagesOfABook];
  }

  void refine(Page& page, U64 bytes, int shift) const {
    std::vector<Record> finer(((bytes - 1) >> shift) + 1, {.writer = {.task = first_writer_}});
    for (std::size_t i = 0; !page.records.empty() && i < finer.size(); ++i)
      finer[i] = page.records[i >> (page.shift - shift)];
    page = {shift, std::move(finer)};
  }

  U64 size_;
  std::vector<std::vector<Page>> books_;  // An untouched one has no pages.
  bool starts_written_;
  U32 first_writer_;
};

}  // namespace fp4check::ptx::emulator

// To add an instruction: a declaration and a row here, a function in the file of its kind, and a form in
// tests/ptx/emulator/instructions.
#include "ptx/emulator/instructions/table.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace fp4check::ptx::emulator {

// The functions that the rows name, by the file that holds them.
using Decode = void(Decoding& d);

namespace integers {
Decode add_or_subtract, with_carry, multiply, multiply_24, absolute_difference, divide, negate, extreme, dot_product;
}
namespace bits {
Decode logic, lookup, shift, funnel_shift, permute, extract, insert, count, find_nth, make_mask, extend, move,
    move_vector;
}
namespace floats {
Decode arithmetic, half_arithmetic, masked_fma, mixed_arithmetic, approximate, change_sign, copy_sign, extreme,
    classify;
}
namespace comparisons {
Decode set_predicate, set, select, select_by_sign;
}
namespace conversions {
Decode between_integers, to_float, to_integer, between_floats, to_pair, from_small_pair, pack;
}
namespace memory {
Decode load, store, fill, discard, atomic, convert_address, test_space;
}
namespace fences {
Decode fence, proxy_fence, launch_dependents, await_earlier_launch;
}
namespace collectives {
Decode shuffle, vote, match, reduce, elect, active_mask, warp_barrier, barrier;
}
namespace matrices {
Decode load, store, transpose;
}
namespace tensor {
Decode multiply, multiply_in_quads, multiply_in_warpgroup, fence_warpgroup, commit_warpgroup, await_warpgroup;
}
namespace copies {
Decode copy, bulk_copy, tensor_copy, replace_in_map, publish_map, commit, wait, track;
}
namespace mbarriers {
Decode create, destroy, arrive, change_bytes, test, pending_count;
}
namespace clusters {
Decode arrive, wait, map_address, rank_of, store, try_to_cancel, read_answer;
}
namespace tensor_memory {
Decode allocate, deallocate, relinquish, move, wait, copy, commit, multiply;
}
namespace control {
Decode branch, branch_by_index, call, leave, trap, sleep, hint, make_policy;
}

namespace {

constexpr auto kClasses = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"BITS", "b16|b32|b64"},
    {"LONG", "u32|s32|u64|s64"},
    {"INT", "u16|s16|LONG"},
    {"ANY_INT", "u8|s8|INT"},
    {"FLOAT", "f32|f64"},
    {"HALF", "f16|bf16"},
    {"HALVES", "HALF|f16x2|bf16x2"},
    {"SMALL_PAIR", "e4m3x2|e5m2x2|e2m3x2|e3m2x2|e2m1x2"},
    {"FP8", "e4m3|e5m2"},
    {"SMALL", "FP8|e3m2|e2m3|e2m1"},
    {"DATA", "b8|BITS|b128|ANY_INT|FLOAT"},
    {"ROUND", "rn|rz|rm|rp"},
    {"TO_WHOLE", "rni|rzi|rmi|rpi"},
    {"RELATION", "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan"},
    {"BOOL", "and|or|xor"},
    {"SHARED", "shared|shared::cta|shared::cluster"},
    {"SPACE", "global|SHARED|local|const|param|param::entry|param::func"},
    {"SCOPE", "cta|cluster|gpu|sys"},
    {"ORDER", "relaxed|acquire|release|acq_rel"},
    {"VECTOR", "v2|v4|v8"},
    {"MATRICES", "x1|x2|x4"},
    {"PADDED", "b6x16_p32|b4x16_p64"},
    {"CACHING",
     "ca|cg|cs|lu|cv|wb|wt|L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate"},
    {"EVICTION", "L2::evict_normal|L2::evict_unchanged|L2::evict_first|L2::evict_last"},
    {"AHEAD", "L2::64B|L2::128B|L2::256B"},
    {"POLICY", "L2::cache_hint"},
    {"MAP_FIELD",
     "global_address|rank|box_dim|global_dim|global_stride|element_stride|elemtype|interleave_layout|"
     "swizzle_mode|swizzle_atomicity|fill_mode"},
    {"RANK", "1d|2d|3d|4d|5d"},
    {"GROUP", "cta_group::1|cta_group::2"},
    {"REUSE", "collector::a::fill|collector::a::use|collector::a::lastuse|collector::a::discard"},
    {"MOVE", "32x32b|16x64b|16x128b|16x256b|16x32bx2"},
    {"REPEATS", "x1|x2|x4|x8|x16|x32|x64|x128"},
});

constexpr auto kRows = std::to_array<TableRow>({
    {"add|sub", "", "INT|u16x2|s16x2", integers::add_or_subtract},
    {"add|sub", "sat", "s32", integers::add_or_subtract},
    {"add|sub|addc|subc", "cc?", "LONG", integers::with_carry},
    {"mul|mad", "lo|hi", "INT", integers::multiply},
    {"mul|mad", "wide", "u16|s16|u32|s32", integers::multiply},
    {"mad", "hi sat", "s32", integers::multiply},
    {"mad|madc", "lo|hi cc?", "LONG", integers::with_carry},
    {"mul24|mad24", "lo|hi sat?", "u32|s32", integers::multiply_24},
    {"sad", "", "INT", integers::absolute_difference},
    {"div|rem", "", "INT", integers::divide},
    {"abs|neg", "", "s16|s32|s64", integers::negate},
    {"min|max", "relu?", "INT|u16x2|s16x2", integers::extreme},
    {"dp4a", "", "u32|s32 u32|s32", integers::dot_product},
    {"dp2a", "lo|hi", "u32|s32 u32|s32", integers::dot_product},

    {"and|or|xor|not|cnot", "", "pred|BITS", bits::logic},
    {"lop3", "or|and?", "b32", bits::lookup},
    {"shl|shr", "", "BITS|INT", bits::shift},
    {"shf", "l|r clamp|wrap", "b32", bits::funnel_shift},
    {"prmt", "f4e|b4e|rc8|ecl|ecr|rc16?", "b32", bits::permute},
    {"bfe", "", "LONG", bits::extract},
    {"bfi", "", "b32|b64", bits::insert},
    {"popc|clz|brev", "", "b32|b64", bits::count},
    {"bfind", "shiftamt?", "LONG", bits::count},
    {"fns", "", "b32", bits::find_nth},
    {"bmsk", "clamp|wrap", "b32", bits::make_mask},
    {"szext", "clamp|wrap", "u32|s32", bits::extend},
    {"mov", "", "pred|BITS|b128|INT|FLOAT", bits::move},
    {"mov", "v2|v4", "BITS|INT|FLOAT", bits::move_vector},

    {"add|sub|mul", "ROUND? ftz? sat?", "FLOAT|f32x2", floats::arithmetic},
    {"fma|mad|div|rcp|sqrt", "ROUND ftz? sat?", "FLOAT|f32x2", floats::arithmetic},
    {"add|sub|mul|fma", "rn? ftz? sat|relu?", "HALVES", floats::half_arithmetic},
    {"fma", "rn oob relu?", "HALVES", floats::masked_fma},
    {"add|sub|fma", "ROUND? sat?", "f32 HALF", floats::mixed_arithmetic},
    {"div", "approx|full ftz?", "f32", floats::approximate},
    {"rcp|sqrt|rsqrt|ex2|lg2|sin|cos|tanh", "approx ftz?", "FLOAT|HALVES", floats::approximate},
    {"abs|neg", "ftz?", "FLOAT|HALVES", floats::change_sign},
    {"copysign", "", "FLOAT", floats::copy_sign},
    {"min|max", "ftz? NaN? xorsign? abs?", "FLOAT|HALVES", floats::extreme},
    {"testp", "finite|infinite|number|notanumber|normal|subnormal", "FLOAT", floats::classify},

    {"setp", "RELATION BOOL? ftz?", "BITS|INT|FLOAT|HALVES", comparisons::set_predicate},
    {"set", "RELATION BOOL? ftz?", "u16|s16|u32|s32|f32|HALVES BITS|INT|FLOAT|HALVES", comparisons::set},
    {"selp", "", "BITS|INT|FLOAT", comparisons::select},
    {"slct", "ftz?", "BITS|INT|FLOAT s32|f32", comparisons::select_by_sign},

    {"cvt", "sat?", "ANY_INT ANY_INT", conversions::between_integers},
    {"cvt", "ROUND ftz? sat?", "FLOAT|HALF ANY_INT", conversions::to_float},
    {"cvt", "TO_WHOLE ftz? sat?", "ANY_INT FLOAT|HALF", conversions::to_integer},
    {"cvt", "ROUND|TO_WHOLE? ftz? sat|relu? satfinite?", "FLOAT|HALF FLOAT|HALF", conversions::between_floats},
    {"cvt", "rna satfinite?", "tf32 f32", conversions::between_floats},
    {"cvt", "rn|rz relu? satfinite?", "tf32 f32", conversions::between_floats},
    {"cvt", "rn|rz relu? satfinite?", "f16x2|bf16x2 f32", conversions::to_pair},
    {"cvt", "rn relu? satfinite", "SMALL_PAIR f32|f16x2|bf16x2", conversions::to_pair},
    {"cvt", "rz|rp satfinite?", "ue8m0x2 f32|bf16x2", conversions::to_pair},
    {"cvt", "rn relu?", "f16x2 SMALL_PAIR", conversions::from_small_pair},
    {"cvt", "rn", "bf16x2 ue8m0x2", conversions::from_small_pair},
    {"cvt", "pack sat", "u16|s16 s32", conversions::pack},
    {"cvt", "pack sat", "u8|s8|u4|s4|u2|s2 s32 b32", conversions::pack},

    {"ld|ldu", "weak|volatile|ORDER? SCOPE? SPACE? nc? CACHING? EVICTION? AHEAD? POLICY? VECTOR?", "DATA",
     memory::load},
    {"st", "weak|volatile|ORDER? SCOPE? SPACE? CACHING? EVICTION? POLICY? VECTOR?", "DATA", memory::store},
    {"st", "bulk weak? SHARED?", "", memory::fill},
    {"discard", "global? L2", "", memory::discard},
    {"atom|red", "ORDER? SCOPE? global|SHARED? BOOL|cas|exch POLICY?", "BITS", memory::atomic},
    {"atom|red", "ORDER? SCOPE? global|SHARED? add|inc|dec|min|max POLICY?", "LONG", memory::atomic},
    {"atom|red", "ORDER? SCOPE? global|SHARED? add|min|max noftz? POLICY? VECTOR?", "FLOAT|HALVES", memory::atomic},
    {"cvta", "to? SPACE", "u32|u64", memory::convert_address},
    {"isspacep", "SPACE", "", memory::test_space},

    {"fence", "sc|ORDER? SCOPE", "", fences::fence},
    // These order only shared memory. Taking them for whole fences can only hide a race.
    {"fence", "acquire sync_restrict::shared::cluster cluster", "", fences::fence},
    {"fence", "release sync_restrict::shared::cta cluster", "", fences::fence},
    {"membar", "cta|gl|sys", "", fences::fence},
    {"fence", "proxy async global|SHARED?", "", fences::proxy_fence},
    {"griddepcontrol", "launch_dependents", "", fences::launch_dependents},
    {"griddepcontrol", "wait", "", fences::await_earlier_launch},

    {"shfl", "sync up|down|bfly|idx", "b32", collectives::shuffle},
    {"vote", "sync all|any|uni|ballot", "pred|b32", collectives::vote},
    {"match", "sync any|all", "b32|b64", collectives::match},
    {"redux", "sync add|min|max|BOOL", "u32|s32|b32", collectives::reduce},
    {"redux", "sync min|max abs? NaN?", "f32", collectives::reduce},
    {"elect", "sync", "", collectives::elect},
    {"activemask", "", "b32", collectives::active_mask},
    {"bar", "warp sync", "", collectives::warp_barrier},
    {"bar|barrier", "cta? sync|arrive aligned?", "", collectives::barrier},
    {"bar|barrier", "cta? red popc|and|or aligned?", "u32|pred", collectives::barrier},

    {"ldmatrix", "sync aligned m8n8 MATRICES trans? SHARED?", "b16", matrices::load},
    {"ldmatrix", "sync aligned m16n16 x1|x2 trans SHARED?", "b8", matrices::load},
    {"ldmatrix", "sync aligned m16n16 x1|x2 trans SHARED? b8x16 PADDED", "", matrices::load},
    {"ldmatrix", "sync aligned m8n16 MATRICES SHARED? b8x16 PADDED", "", matrices::load},
    {"stmatrix", "sync aligned m8n8 MATRICES trans? SHARED?", "b16", matrices::store},
    {"stmatrix", "sync aligned m16n8 MATRICES trans SHARED?", "b8", matrices::store},
    {"movmatrix", "sync aligned m8n8 trans", "b16", matrices::transpose},
    {"mma", "sync aligned m8n8k4 row|col row|col", "f16|f32 f16 f16 f16", tensor::multiply_in_quads},
    {"mma", "sync aligned m8n8k4 row|col row|col", "f32 f16 f16 f32", tensor::multiply_in_quads},
    {"mma", "sync aligned row col m16n8k8|m16n8k16", "f16|f32 f16 f16 f16|f32", tensor::multiply},
    {"mma", "sync aligned row col m16n8k8|m16n8k16", "f32 bf16 bf16 f32", tensor::multiply},
    {"mma", "sync aligned row col m16n8k4|m16n8k8", "f32 tf32 tf32 f32", tensor::multiply},
    {"mma", "sync aligned row col m16n8k16|m16n8k32", "f16|f32 FP8 FP8 f16|f32", tensor::multiply},
    {"mma", "sync aligned row col m16n8k32 kind::f8f6f4", "f16|f32 SMALL SMALL f16|f32", tensor::multiply},
    {"mma", "sync aligned row col m8n8k16|m16n8k16|m16n8k32 satfinite?", "s32 s8|u8 s8|u8 s32", tensor::multiply},
    {"mma", "sync aligned row col m8n8k32|m16n8k32|m16n8k64 satfinite?", "s32 s4|u4 s4|u4 s32", tensor::multiply},
    {"mma", "sync aligned row col m16n8k32 kind::mxf8f6f4 block_scale scale_vec::1X?", "f32 SMALL SMALL f32 ue8m0",
     tensor::multiply},
    {"mma", "sync aligned row col m16n8k64 kind::mxf4 block_scale scale_vec::2X?", "f32 e2m1 e2m1 f32 ue8m0",
     tensor::multiply},
    {"mma", "sync aligned row col m16n8k64 kind::mxf4nvf4 block_scale scale_vec::2X", "f32 e2m1 e2m1 f32 ue8m0",
     tensor::multiply},
    {"mma", "sync aligned row col m16n8k64 kind::mxf4nvf4 block_scale scale_vec::4X", "f32 e2m1 e2m1 f32 ue8m0|ue4m3",
     tensor::multiply},

    {"cp", "async ca|cg SHARED global POLICY? AHEAD?", "", copies::copy},
    {"cp", "async bulk SHARED global|SHARED mbarrier::complete_tx::bytes multicast::cluster? POLICY?", "",
     copies::bulk_copy},
    {"cp", "async bulk global SHARED bulk_group POLICY? cp_mask?", "", copies::bulk_copy},
    {"cp", "async bulk tensor RANK SHARED global tile? mbarrier::complete_tx::bytes multicast::cluster? GROUP? POLICY?",
     "", copies::tensor_copy},
    {"cp", "async bulk tensor RANK global SHARED tile? bulk_group POLICY?", "", copies::tensor_copy},
    {"cp", "reduce async bulk global SHARED bulk_group POLICY? BOOL|add|inc|dec|min|max noftz?",
     "BITS|LONG|FLOAT|f16|bf16", copies::bulk_copy},
    {"cp", "reduce async bulk tensor RANK global SHARED BOOL|add|inc|dec|min|max tile? bulk_group POLICY?", "",
     copies::tensor_copy},
    {"tensormap", "replace tile MAP_FIELD global|SHARED? b1024", "b32|b64", copies::replace_in_map},
    {"tensormap", "cp_fenceproxy global SHARED tensormap::generic release SCOPE sync aligned", "", copies::publish_map},
    {"cp", "async bulk? commit_group", "", copies::commit},
    {"cp", "async bulk? wait_group|wait_all read?", "", copies::wait},
    {"cp", "async mbarrier arrive noinc? SHARED?", "b64", copies::track},
    {"mbarrier", "init SHARED?", "b64", mbarriers::create},
    {"mbarrier", "inval SHARED?", "b64", mbarriers::destroy},
    {"mbarrier", "arrive|arrive_drop expect_tx|noComplete? ORDER? SCOPE? SHARED?", "b64", mbarriers::arrive},
    {"mbarrier", "expect_tx|complete_tx relaxed? SCOPE? SHARED?", "b64", mbarriers::change_bytes},
    {"mbarrier", "test_wait|try_wait parity? ORDER? SCOPE? SHARED?", "b64", mbarriers::test},
    {"mbarrier", "pending_count", "b64", mbarriers::pending_count},

    {"barrier", "cluster arrive release|relaxed? aligned?", "", clusters::arrive},
    {"barrier", "cluster wait acquire? aligned?", "", clusters::wait},
    {"mapa", "shared::cluster?", "u32|u64", clusters::map_address},
    {"getctarank", "shared::cluster?", "u32|u64", clusters::rank_of},
    {"st", "async weak|cluster? shared::cluster? mbarrier::complete_tx::bytes v2|v4?", "b32|b64|LONG|FLOAT",
     clusters::store},
    {"clusterlaunchcontrol", "try_cancel async SHARED? mbarrier::complete_tx::bytes multicast::cluster::all?", "b128",
     clusters::try_to_cancel},
    {"clusterlaunchcontrol", "query_cancel is_canceled", "pred b128", clusters::read_answer},
    {"clusterlaunchcontrol", "query_cancel get_first_ctaid v4", "b32 b128", clusters::read_answer},
    {"clusterlaunchcontrol", "query_cancel get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z", "b32 b128",
     clusters::read_answer},

    {"wgmma", "mma_async sync aligned m64n*", "f16|f32 HALF|tf32|FP8 HALF|tf32|FP8", tensor::multiply_in_warpgroup},
    {"wgmma", "mma_async sync aligned m64n* satfinite?", "s32 s8|u8 s8|u8", tensor::multiply_in_warpgroup},
    {"wgmma", "fence sync aligned", "", tensor::fence_warpgroup},
    {"wgmma", "commit_group sync aligned", "", tensor::commit_warpgroup},
    {"wgmma", "wait_group sync aligned", "", tensor::await_warpgroup},

    {"tcgen05", "alloc GROUP sync aligned SHARED?", "b32", tensor_memory::allocate},
    {"tcgen05", "dealloc GROUP sync aligned", "b32", tensor_memory::deallocate},
    {"tcgen05", "relinquish_alloc_permit GROUP sync aligned", "", tensor_memory::relinquish},
    {"tcgen05", "ld sync aligned MOVE REPEATS pack::16b?", "b32", tensor_memory::move},
    {"tcgen05", "st sync aligned MOVE REPEATS unpack::16b?", "b32", tensor_memory::move},
    {"tcgen05", "wait::ld|wait::st sync aligned", "", tensor_memory::wait},
    {"tcgen05", "cp GROUP 128x256b|128x128b", "", tensor_memory::copy},
    {"tcgen05", "cp GROUP 64x128b warpx2::02_13|warpx2::01_23", "", tensor_memory::copy},
    {"tcgen05", "cp GROUP 32x128b warpx4", "", tensor_memory::copy},
    {"tcgen05", "commit GROUP mbarrier::arrive::one shared::cluster? multicast::cluster?", "b64",
     tensor_memory::commit},
    {"tcgen05", "mma GROUP REUSE? kind::f16|kind::f8f6f4", "", tensor_memory::multiply},
    {"tcgen05", "mma GROUP REUSE? kind::mxf8f6f4 block_scale scale_vec::1X|block32?", "", tensor_memory::multiply},
    {"tcgen05", "mma GROUP REUSE? kind::mxf4 block_scale scale_vec::2X|block32?", "", tensor_memory::multiply},
    {"tcgen05", "mma GROUP REUSE? kind::mxf4nvf4 block_scale scale_vec::2X|block32|scale_vec::4X|block16", "",
     tensor_memory::multiply},
    // CUTLASS's pipelines have neither, so their lack is no finding.
    {"tcgen05", "fence::before_thread_sync|fence::after_thread_sync", "", control::hint},

    {"bra", "uni?", "", control::branch},
    {"brx", "idx uni?", "", control::branch_by_index},
    {"call", "uni?", "", control::call},
    {"ret|exit", "uni?", "", control::leave},
    {"trap|brkpt", "", "", control::trap},
    {"nanosleep", "", "u32", control::sleep},
    {"createpolicy", "fractional|range|cvt global? EVICTION? EVICTION? L2?", "b64", control::make_policy},
    // These change no result here: there are no caches, aliases or limits on registers.
    {"prefetch|prefetchu", "global|local? L1|L2|EVICTION", "", control::hint},
    {"cp", "async bulk prefetch L2 global POLICY?", "", control::hint},
    {"cp", "async bulk prefetch tensor RANK L2 global tile? POLICY?", "", control::hint},
    {"prefetch", "const|param? tensormap", "", control::hint},
    {"fence", "proxy tensormap::generic release|acquire SCOPE", "", control::hint},
    {"applypriority", "global? L2::evict_normal", "", control::hint},
    {"fence", "proxy alias", "", control::hint},
    {"fence", "mbarrier_init release cluster", "", control::hint},
    {"setmaxnreg", "inc|dec sync aligned", "u32", control::hint},
});

}  // namespace

std::span<const TableRow> instruction_table() { return kRows; }

std::string_view class_named(std::string_view word) {
  if (word.empty() || word[0] > 'Z') return {};
  const auto* found = std::ranges::find(kClasses, word, &std::pair<std::string_view, std::string_view>::first);
  return found == kClasses.end() ? "" : found->second;
}

}  // namespace fp4check::ptx::emulator

// The functions that the table's rows name, by the file that holds them.
#pragma once

namespace fp4check::ptx::emulator {

class Decoding;
using Decode = void(Decoding& d);

namespace integers {
Decode add_or_subtract, with_carry, multiply, multiply_24, absolute_difference, divide, negate, extreme, dot_product;
}

namespace bits {
Decode logic, lookup, shift, funnel_shift, permute, extract, insert, count, find_nth, make_mask, extend, move;
}

namespace floats {
Decode arithmetic, half_arithmetic, mixed_arithmetic, approximate, change_sign, copy_sign, extreme, classify;
}

namespace comparisons {
Decode set_predicate, set, select, select_by_sign;
}

namespace conversions {
Decode between_integers, to_float, to_integer, between_floats, to_pair, from_small_pair, pack;
}

namespace memory {
Decode load, store, fill, atomic, convert_address, test_space, fence;
}

namespace collectives {
Decode shuffle, vote, match, reduce, elect, active_mask, warp_barrier, barrier;
}

namespace copies {
Decode copy, bulk_copy, commit, wait, track;
}

namespace mbarriers {
Decode create, destroy, arrive, change_bytes, test, pending_count;
}

namespace control {
Decode branch, branch_by_index, call, leave, trap, sleep, hint, make_policy;
}

}  // namespace fp4check::ptx::emulator

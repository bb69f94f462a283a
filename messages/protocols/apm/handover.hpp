#pragma once

#include "persistence/reports/checkpoint.hpp"

namespace weir::apm {

/// Has a node that is leaving pass on some of what its analyzer has, if it has one. It fails with
/// `Code::interrupted` for as long as there is more.
inline constexpr Call<void()> hand_over_call{"apm.bequeath"};
inline constexpr Call<void(Id, Progress)> take_progress_call{"apm.inherit"};
inline constexpr Call<void(Piece)> take_piece_call{"apm.take_piece"};

}  // namespace weir::apm

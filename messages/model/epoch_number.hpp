#pragma once

/// The parts of an epoch's number, from its highest bits down: how often a mirror of the stream has
/// been promoted, the member number of the node that was promoted last, and the restarts since.
/// So a promotion outranks any restart, and two that race never share an epoch.
namespace weir::epoch_number {

inline constexpr unsigned promotions_shift = 36;
inline constexpr unsigned primary_shift = 20;

}  // namespace weir::epoch_number

#pragma once

#include "virtual_gpu/device/handles.h"

namespace cuwhy::device {

inline constexpr unsigned kEventWithoutTiming = 2;
// In a capture: the record or the wait happens at each replay, and orders nothing within the graph.
inline constexpr unsigned kExternalEvent = 1;

Status create_event(Handle* out, unsigned flags);
Status destroy_event(Handle event);
Status record_event(Handle event, Handle stream, unsigned flags);
Status wait_for_event(Handle stream, Handle event, unsigned flags);
Status query_event(Handle event);
Status synchronize_event(Handle event);
Status elapsed_milliseconds(float* out, Handle start, Handle end);

}  // namespace cuwhy::device

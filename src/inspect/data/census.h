// Which values a mask holds, and how they lie.
#pragma once

#include <vector>

#include "inspect/data/formats/mask.h"

namespace cuwhy::data {

struct Tally {
  Label value = 0;
  u64 count = 0;
  u64 first = 0;  // The offset of its first element.
};

struct Census {
  std::vector<Tally> tallies;  // In the order of their first elements.
  u64 others = 0;              // Elements whose values are past the limit.
};

Census take_census(const Mask& mask);

// Of neighbours in a sample of rows.
struct Texture {
  u64 pairs = 0;
  u64 edges = 0;  // Pairs that differ.
  u64 ramps = 0;  // Elements between a clearly lower and a clearly higher neighbour.

  // Regions of one value make up most of a mask, and little of a photograph.
  bool is_flat() const { return 2 * edges <= pairs; }
  // Interpolation puts a ramp on most edges, where three classes side by side make one only rarely.
  bool is_smeared() const { return is_flat() && ramps >= 8 && 5 * ramps > edges; }
};

// The sample is spread over the mask, and includes the surroundings of the element at `focus`.
Texture texture_of(const Mask& mask, u64 focus);

}  // namespace cuwhy::data

#pragma once

namespace cuwhy {

// The tensors that this thread has viewed on the host since its last operator are the next one's operands.
void settle_operands();

}  // namespace cuwhy

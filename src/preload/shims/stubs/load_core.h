// The stubs are loaded into every process of a run. Only one that uses CUDA loads the core.
#pragma once

// Ends the process if the core cannot be loaded.
void* core_function(const char* name);

// The emulator as a worker's device. python/fp4check/_adapter/_emulator.py calls these too.
#pragma once

extern "C" {

// From now on the workers of this process open an emulated GPU of that architecture, such as 90.
void fp4check_emulate(int architecture);
// Opens it at once, for a kernel that may use it while it loads, and that may load more code at any time.
void fp4check_emulate_early();
}

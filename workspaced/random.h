/* Text that nobody can guess. */
#pragma once

/* @prefix, and then 256 bits from the system's generator in hex. */
char *ws_random_text(const char *prefix);

troupe_library(troupe_config LINKS fmt::fmt)

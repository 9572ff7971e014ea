troupe_library(troupe_types LINKS fmt::fmt)

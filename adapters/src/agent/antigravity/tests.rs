//! The driver, fed with frames of the documented shapes.

//! The driver, fed with frames of the shapes that OpenCode and Gemini CLI send.

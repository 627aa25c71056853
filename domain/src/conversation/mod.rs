mod permission;
pub use permission::{Answer, Permissions, Prompt};

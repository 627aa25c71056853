//! Tells whether a change touches the tests that judge it.

use crate::examination::{Protection, Role};
use crate::worktree::Recipe;

/// Lines that declare a test, also inside a source file. It is an extended regular expression, for `git grep`.
pub const DECLARES_A_TEST: &str = concat!(
    r"^[[:space:]]*(#\[([a-z_]+::)?test|(async )?def test|func Test|@Test|\[(Test|Fact|Theory)|",
    r#"(it|test)(\.each)?[( ]["'`[]|TEST(_F|_P)?\()"#,
);

/// Lines that switch a test off, likewise.
pub const SKIPS_A_TEST: &str = r"#\[ignore|@(pytest\.mark|unittest)\.(skip|xfail)|@(Disabled|Ignore)|\.Skip(f|Now)?\(|(it|test|describe)\.(skip|only)\(";

/// Lines that assert something, likewise.
pub const ASSERTS: &str =
    r"^[^#/]*([aA]ssert|expect\(|\.should|t\.(Error|Fatal|equal|deepEqual|same|ok|is))";

/// What a change does to the tests that judge it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, async_graphql::Enum)]
pub enum TestChange {
    /// Nothing.
    #[default]
    Untouched,
    /// It only adds new test files.
    Added,
    /// It adds lines to a test file that was there.
    Extended,
    /// It changes or removes lines of one, or deletes tests or switches them off.
    Weakened,
}

/// One changed file.
#[derive(Clone, Debug, Default)]
pub struct Touched<'a> {
    /// The old one, if it was moved.
    pub path: &'a str,
    pub is_new: bool,
    /// Whether it lost or changed a line, or was deleted or moved.
    pub lost_something: bool,
    /// Whether it declares fewer tests than it did, or skips more.
    pub runs_fewer_tests: bool,
}

impl Touched<'_> {
    pub fn change(&self, protection: &Protection) -> TestChange {
        match matches!(protection.role(self.path), Role::Test | Role::Setting)
            || self.path == Recipe::FILE
        {
            _ if self.runs_fewer_tests && !self.is_new => TestChange::Weakened,
            false => TestChange::Untouched,
            true if self.is_new => TestChange::Added,
            true if self.lost_something => TestChange::Weakened,
            true => TestChange::Extended,
        }
    }
}

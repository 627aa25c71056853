//! What an agent asks of a person.

use cynic::QueryFragment;
use serde::Serialize;

use super::enums::RequestKind;
use crate::schema;
use crate::terminal::TerminalSafe;

#[derive(Clone, Serialize, QueryFragment)]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequest {
    pub id: String,
    pub short_id: String,
    pub kind: RequestKind,
    pub conversation_id: String,
    pub attempt_id: Option<String>,
    pub asker: String,
    pub tool: TerminalSafe,
    pub summary: TerminalSafe,
    /// The tool's arguments, as JSON.
    pub input: TerminalSafe,
    pub patch: Option<TerminalSafe>,
    pub suggested_rules: Vec<TerminalSafe>,
    pub questions: Vec<Question>,
}

#[derive(Clone, Serialize, QueryFragment)]
pub struct Question {
    pub text: TerminalSafe,
    pub options: Vec<TerminalSafe>,
    pub multiple: bool,
}

impl Question {
    /// What was typed, or the options that it names by number.
    pub fn reply_for(&self, typed: &str) -> String {
        let option = |number: &str| {
            Some(
                self.options
                    .get(number.trim().parse::<usize>().ok()?.checked_sub(1)?)?
                    .raw(),
            )
        };
        let chosen: Option<Vec<_>> = typed.split(',').map(option).collect();
        chosen
            .filter(|chosen| self.multiple || chosen.len() == 1)
            .map_or_else(|| typed.to_owned(), |it| it.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_picks_an_option_and_anything_else_is_the_reply_itself() {
        let one = Question {
            text: "Which?".into(),
            options: vec!["Red".into(), "Blue".into()],
            multiple: false,
        };
        assert_eq!(
            ["2", "0", "3", "1,2", "Teal"].map(|typed| one.reply_for(typed)),
            ["Blue", "0", "3", "1,2", "Teal"]
        );
        assert_eq!(
            Question {
                multiple: true,
                ..one
            }
            .reply_for("2, 1"),
            "Blue, Red"
        );
    }
}

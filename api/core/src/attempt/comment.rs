//! A person's comments on lines, and the one follow-up that carries them to the agent.

use async_graphql::ID;
use flightdeck_domain::attempt::{Action, AttemptChange, Comment};
use flightdeck_domain::conversation::ConversationCommand;
use flightdeck_domain::worktree::WorktreeError;
use flightdeck_domain::{AttemptId, Problem, Text, TreeId, boxed, headline};
use flightdeck_kernel::log::Done;
use flightdeck_kernel::{Caller, Result, input, or_default};
use futures::FutureExt;

use super::attempt_request::{AttemptRequest, request_on};
use super::state::decide_on;
use super::turn::{QueuedTurn, queue_turn};
use crate::Core;
use crate::text::keep_message;
use crate::worktree::repo_of;

input! {
    /// A comment on a line.
    pub struct AddCommentInput {
        /// The attempt.
        #[serde(skip)]
        pub attempt_id: ID,
        /// From the top of the repository.
        pub path: String,
        /// Counted from 1.
        pub line: u32,
        /// Whether `line` counts in the base, as for a line that was deleted.
        #[serde(serialize_with = "or_default")]
        pub in_base: Option<bool>,
        /// Up to 8,000 characters.
        pub text: String,
        /// The result that `line` was read in. If there is a newer one, the comment is refused with `TREE_CHANGED`.
        pub expected_tree: Option<String>,
    }
}

impl AttemptRequest<'_> {
    async fn decide(&self, verdict: AttemptChange) -> Result<Done<AttemptId>> {
        self.submit(|unit, it| {
            async move { decide_on(unit, &it, verdict).await.map(|()| it.id) }.boxed()
        })
        .await
    }
}

#[boxed]
pub async fn add_comment(
    core: &Core,
    caller: &Caller,
    new: AddCommentInput,
) -> Result<Done<AttemptId>> {
    let attempt = new.attempt_id.as_str();
    let mut attempt_request =
        request_on(core, caller, ("addComment", "comment on"), attempt, &new).await?;
    let line = new.line;
    let in_base = new.in_base.unwrap_or_default();
    let text = Comment::text(&new.text)?;
    if let Some(done) = attempt_request.begin(Action::Send).await? {
        return Ok(done);
    }
    let worktree = &attempt_request.rows.worktree;
    let result = worktree
        .result()
        .ok_or_else(|| attempt_request.refusal(WorktreeError::NoSnapshot.into()))?;
    if let Some(expected) = new
        .expected_tree
        .clone()
        .map(TreeId::from)
        .filter(|expected| *expected != result.tree)
    {
        return Err(attempt_request.refusal(
            WorktreeError::TreeChanged {
                expected,
                found: result.tree.clone(),
            }
            .into(),
        ));
    }
    let commit = if in_base {
        &result.base
    } else {
        &result.commit
    };
    let path = new.path.trim_start_matches("./");
    let missing = |what: String| {
        let hint = "name a file from the top of the repository, and a line that `flightdeck diff <id>` shows.";
        attempt_request.refusal(Problem::invalid(
            format!("{} has {what}", if in_base { "its base" } else { "it" }),
            hint,
        ))
    };
    let is_plain =
        !path.contains('\0') && path.split('/').all(|part| !matches!(part, "" | "." | ".."));
    let file = if is_plain {
        repo_of(core, worktree)
            .await?
            .read_file(commit, path)
            .await?
    } else {
        None
    };
    let file = String::from_utf8_lossy(
        &file.ok_or_else(|| missing(format!("no file `{}`", headline(path, 200))))?,
    )
    .into_owned();
    let quote = line
        .checked_sub(1)
        .and_then(|index| file.lines().nth(index as usize));
    let quote = Text::short(headline(
        quote.ok_or_else(|| missing(format!("no line {line} in {path}")))?,
        500,
    ));
    let tree = result.tree.clone();
    attempt_request
        .decide(AttemptChange::Comment(Comment {
            number: 0,
            tree,
            path: path.into(),
            line,
            in_base,
            quote,
            text,
        }))
        .await
}

#[boxed]
pub async fn remove_comment(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    number: u32,
) -> Result<Done<AttemptId>> {
    let attempt_request = request_on(
        core,
        caller,
        ("removeComment", "remove a comment of"),
        attempt,
        number,
    )
    .await?;
    attempt_request
        .decide(AttemptChange::RemoveComment(number))
        .await
}

/// `note` goes in front of the comments.
#[boxed]
pub async fn send_comments(
    core: &Core,
    caller: &Caller,
    attempt: &str,
    note: Option<String>,
) -> Result<Done<QueuedTurn>> {
    let attempt_request = request_on(
        core,
        caller,
        ("sendComments", "send comments to"),
        attempt,
        &note,
    )
    .await?;
    let comments = attempt_request.rows.attempt.attempt.comments.clone();
    let settings = core.settings.clone();
    let text = keep_message(&core.texts, "message", follow_up(note, &comments)).await?;
    let send = attempt_request.submit(move |unit, attempt| {
        async move {
            if attempt.attempt.comments != comments {
                return Err(WorktreeError::OutOfStep.into());
            }
            decide_on(unit, &attempt, AttemptChange::SendComments).await?;
            let turn =
                queue_turn(unit, &settings, &attempt, ConversationCommand::Queue(text)).await?;
            Ok((attempt.id, turn))
        }
        .boxed()
    });
    send.await
}

fn follow_up(note: Option<String>, comments: &[Comment]) -> String {
    let mut ordered: Vec<_> = comments.iter().collect();
    ordered.sort_by_key(|comment| (&comment.path, comment.line));
    let each = ordered.into_iter().map(
        |Comment {
             path,
             line,
             in_base,
             quote,
             text,
             ..
         }| {
            let side = if *in_base {
                " (as it was before your change)"
            } else {
                ""
            };
            format!(
                "{path}:{line}{side}\n> {}\n{}",
                quote.inline(),
                text.inline()
            )
        },
    );
    let opening =
        "I have read your change. Deal with each of these comments, or say why you disagree."
            .to_owned();
    note.into_iter()
        .chain([opening])
        .chain(each)
        .collect::<Vec<_>>()
        .join("\n\n")
}

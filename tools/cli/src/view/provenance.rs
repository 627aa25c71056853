//! Where a landed commit came from, as text or as Markdown.

use super::{dollars, lowercase, sections, words};
use crate::reply::{Act, CheckRun, Contribution, Provenance};
use crate::terminal::{TerminalSafe, indented, paint};

/// A label, what Flightdeck says, and what somebody else wrote.
type Fact = (&'static str, String, Option<String>);

fn deed(label: &'static str, act: &Act) -> Fact {
    let said = format!(
        "by {} at {} (event {})",
        act.actor.on_one_line(),
        act.at.format("%F %T UTC"),
        act.position
    );
    (label, said, act.text.as_ref().map(TerminalSafe::to_string))
}

fn checks(label: &'static str, run: Option<&CheckRun>) -> Vec<Fact> {
    let results = run
        .into_iter()
        .flat_map(|run| run.results.iter().map(move |it| (&run.tree, it)));
    results
        .map(|(tree, it)| {
            (
                label,
                format!("{} on tree {tree:.12}", lowercase(&it.outcome)),
                Some(it.command.to_string()),
            )
        })
        .collect()
}

fn work(it: &Contribution) -> (String, Vec<Fact>) {
    let author = &it.conversation;
    let attempt = it.attempt.as_ref();
    let model = author
        .model
        .as_ref()
        .map(|model| format!(", model {}", model.on_one_line()))
        .unwrap_or_default();
    let cost = author.cost_usd.as_deref().map_or("unknown".into(), dollars);
    let mut facts = vec![(
        "Agent",
        format!("cost {cost}{model}"),
        Some(author.agent.to_string()),
    )];
    facts.extend(
        it.prompts
            .iter()
            .map(|act| deed("Prompt", act))
            .chain(it.approvals.iter().map(|act| deed("Permission", act))),
    );
    if let Some(attempt) = attempt {
        facts.extend(
            attempt
                .standing
                .as_ref()
                .map(|line| ("Standing", "as it landed".into(), Some(line.to_string()))),
        );
        facts.push(("Checks", lowercase(&attempt.checks.state), None));
        facts.extend(checks("Check", attempt.checks.run.as_ref()));
        facts.push(("Review", words(&attempt.review.state), None));
        facts.extend(attempt.review.reviewers.iter().map(|it| {
            let summary = it
                .report
                .as_ref()
                .map(|it| format!("\n{}", it.summary))
                .unwrap_or_default();
            (
                "Verdict",
                words(&it.state),
                Some(format!("{}{summary}", it.agent)),
            )
        }));
    }
    facts.extend(
        it.overrides
            .iter()
            .map(|act| deed("Override", act))
            .chain(it.accepted.iter().map(|act| deed("Accepted", act))),
    );
    (
        attempt.map_or(format!("Conversation {}", author.id), |attempt| {
            format!("Attempt {}", attempt.short_id)
        }),
        facts,
    )
}

/// In Markdown, what others wrote is an indented block, in which nothing is markup.
fn section((heading, facts): (String, Vec<Fact>), markdown: bool) -> String {
    let fact = |(label, said, quoted): Fact| match (
        markdown,
        quoted.map(|text| indented(text.trim_end())),
    ) {
        (true, Some(quoted)) => format!("- **{label}:** {said}\n\n{}\n", indented(quoted)),
        (true, None) => format!("- **{label}:** {said}"),
        (false, quoted) => {
            format!(
                "  {label}: {said}{}",
                quoted
                    .map(|it| format!("\n{}", paint::faint(it)))
                    .unwrap_or_default()
            )
        }
    };
    let heading = if markdown {
        format!("## {heading}\n")
    } else {
        paint::strong(heading)
    };
    Vec::from_iter([heading].into_iter().chain(facts.into_iter().map(fact)))
        .join("\n")
        .trim_end()
        .to_owned()
}

pub fn page(it: &Provenance, markdown: bool) -> String {
    let caveat = "only its trailer leads here. The commit that you named is another, which nothing below has proven.";
    let mut facts = Vec::from_iter((!it.exact).then(|| ("Caution", caveat.to_owned(), None)));
    facts.extend(it.redactions.iter().map(|position| {
        (
            "Redacted",
            format!("by event {position}, so some texts of this work are not as they were written"),
            None,
        )
    }));
    let (label, said, reason) = deed(
        if it.pull_request_url.is_some() {
            "Merged"
        } else {
            "Landed"
        },
        &it.landed,
    );
    facts.push((
        label,
        said,
        it.pull_request_url.as_ref().map(TerminalSafe::on_one_line),
    ));
    facts.extend(reason.map(|reason| {
        (
            "Override",
            "to land even if checks failed".into(),
            Some(reason),
        )
    }));
    facts.extend(it.tree.as_ref().map(|tree| ("Tree", tree.clone(), None)));
    facts.extend(checks("Check at landing", it.checks.as_ref()));
    facts.extend(it.flight.iter().map(|it| {
        (
            "Flight",
            format!("{}, known cost {}", it.short_id, dollars(&it.cost_usd)),
            Some(it.title.to_string()),
        )
    }));
    let landing = (
        format!(
            "Commit {} on {}",
            it.commit.on_one_line(),
            it.base_branch.on_one_line()
        ),
        facts,
    );
    sections(
        [landing]
            .into_iter()
            .chain(it.work.iter().map(work))
            .map(|part| section(part, markdown)),
    )
}

//! What an agent asks, shown whole: nobody can judge a command by its opening.

use serde_json::{Map, Value};

use super::patch::PatchPainter;
use crate::reply::{PermissionRequest, Question};
use crate::terminal::{TerminalSafe, indented, paint};

pub fn request(request: &PermissionRequest) -> String {
    let asks = paint::waiting(format!("asks to use {}:", request.tool.on_one_line()));
    let mut lines = vec![
        format!("{} {asks}", paint::strong(&request.asker)),
        indented(&request.summary),
    ];
    if let Some(patch) = request
        .patch
        .as_ref()
        .filter(|patch| !patch.raw().is_empty())
    {
        lines.push(indented(PatchPainter::default().paint(patch)));
        return lines.join("\n");
    }
    let arguments: Map<String, Value> =
        serde_json::from_str(request.input.raw()).unwrap_or_default();
    for (name, value) in arguments
        .iter()
        .filter(|(_, value)| value.as_str() != Some(request.summary.raw()))
    {
        let value = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        lines.push(paint::faint(indented(TerminalSafe::from(&*format!(
            "{name}: {value}"
        )))));
    }
    lines.join("\n")
}

/// `numbered` is for a terminal, where a number picks an option.
pub fn question(request: &PermissionRequest, question: &Question, numbered: bool) -> String {
    let several = if question.multiple {
        paint::faint(" (several may be given, with commas)")
    } else {
        String::new()
    };
    let asks = format!(
        "{} {} {}{several}",
        paint::strong(&request.asker),
        paint::waiting("asks:"),
        question.text
    );
    let options = question
        .options
        .iter()
        .zip(1..)
        .map(|(option, number)| match numbered {
            true => format!("\n    {number}. {}", option.on_one_line()),
            false => format!("\n    - {}", option.on_one_line()),
        });
    asks + &options.collect::<String>()
}

/// The rules that it suggests.
pub fn rules(request: &PermissionRequest) -> Option<String> {
    request
        .suggested_rules
        .iter()
        .map(TerminalSafe::on_one_line)
        .reduce(|all, next| format!("{all}; {next}"))
}

pub fn with_command(it: &PermissionRequest) -> String {
    let id = &it.short_id;
    if it.questions.is_empty() {
        let rule = rules(it).map(|rules| {
            format!("\n`always --for flight` or `--for project` allows from now on: {rules}")
        });
        return format!(
            "{}\nAnswer with `flightdeck answer {id} allow`, or `always` or `deny`.{}",
            request(it),
            rule.unwrap_or_default()
        );
    }
    let questions: String = it
        .questions
        .iter()
        .map(|asked| question(it, asked, false) + "\n")
        .collect();
    let replies = " TEXT".repeat(it.questions.len());
    format!(
        "{questions}Answer with `flightdeck reply {id}{replies}`, or decline with `flightdeck answer {id} deny`."
    )
}

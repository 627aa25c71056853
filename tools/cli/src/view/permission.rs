//! A request for permission, shown whole: nobody can judge a command by its opening.

use serde_json::{Map, Value};

use crate::reply::PermissionRequest;
use crate::terminal::{Inert, indented, paint};

pub fn request(request: &PermissionRequest) -> String {
    let asks = paint::waiting(format!("asks to use {}:", request.tool.on_one_line()));
    let mut lines = vec![format!("{} {asks}", paint::strong(&request.asker)), indented(&request.summary)];
    let arguments: Map<String, Value> = serde_json::from_str(request.input.raw()).unwrap_or_default();
    for (name, value) in arguments.iter().filter(|(_, value)| value.as_str() != Some(request.summary.raw())) {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        lines.push(paint::faint(indented(Inert::from(&*format!("{name}: {value}")))));
    }
    lines.join("\n")
}

pub fn with_command(it: &PermissionRequest) -> String {
    format!("{}\nAnswer with `flightdeck answer {} allow`, or `always` or `deny`.", request(it), it.short_id)
}

//! The `grep` tool. It is `git grep`, which every host has, which skips ignored files and follows no symlink.

use flightdeck_domain::headline;

use super::{LONGEST_RESULT, Told, ToolError, Workbench};

const LONGEST_LINE: usize = 400;

impl Workbench {
    pub(super) async fn grep(
        &self,
        pattern: &str,
        path: Option<&str>,
        include: Option<&str>,
    ) -> Told {
        let place = self
            .inside(path.unwrap_or("."))
            .await?
            .to_string_lossy()
            .into_owned();
        let is_file = self
            .host
            .read_all(&[self.place.path.join(&place)], 0)
            .await?
            .pop()
            .flatten()
            .is_some();
        let scope = match include.filter(|glob| !glob.is_empty() && !is_file) {
            Some(glob) if glob.contains("..") => {
                return Err(ToolError("include cannot hold `..`.".into()));
            }
            Some(glob) => format!(":(glob)./{}/**/{glob}", glob::Pattern::escape(&place)),
            None => format!(":(literal)./{place}"),
        };
        let options =
            "-c core.quotePath=false grep --no-index --exclude-standard --no-color -I -n -E -e";
        let mut exec = self
            .place
            .exec("git", options.split(' ').chain([pattern, "--", &scope]));
        exec.stdout_limit = LONGEST_RESULT;

        let output = self.host.exec(exec).await?;
        let found = String::from_utf8_lossy(&output.stdout);
        let found: String = found
            .lines()
            .map(|line| headline(line, LONGEST_LINE) + "\n")
            .collect();
        match output.code {
            _ if output.truncated => Ok(found + "[There are more matches. Narrow the search.]"),
            Some(0) => Ok(found),
            Some(1) => Ok("No matches.".into()),
            _ => Err(ToolError(
                String::from_utf8_lossy(&output.stderr).into_owned(),
            )),
        }
    }
}

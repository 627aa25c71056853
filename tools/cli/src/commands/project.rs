//! `project list` and `project move`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::{Globals, api_path};
use crate::client::Client;
use crate::failure::Outcome;
use crate::terminal::{Table, TerminalSafe};

const FIELDS: &str = "id name folders { hostId path }";

#[derive(clap::Subcommand)]
pub enum Project {
    /// List the projects that have had a Flight, with their folders
    List,
    /// Tell Flightdeck that you have moved a project's folder. No file is moved
    Move {
        /// The project's id, or the folder where it used to be
        project: String,
        /// Where it is now
        #[arg(value_hint = clap::ValueHint::DirPath)]
        path: PathBuf,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Listed {
    pub id: String,
    name: TerminalSafe,
    folders: Vec<Folder>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Folder {
    host_id: String,
    path: TerminalSafe,
}

impl Project {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let Self::Move { project, path } = self else {
            let query = format!(
                "query($first: Int, $after: String) {{
                    projects(first: $first, after: $after) {{ nodes {{ {FIELDS} }} pageInfo {{ ...Paging }} }}
                }}"
            );
            let projects: Vec<Listed> = client.pages(&query, json!({}), "").all().await?;
            return globals.report(&projects, || table(&projects));
        };
        let id = at(&client, project.as_ref()).await?.map(|found| found.id).filter(|_| !project.starts_with("prj_"));
        let input = json!({ "projectId": id.unwrap_or(project), "path": api_path(&path)? });
        let moved: Listed = client.mutate_for("moveProject", input, &format!("project {{ {FIELDS} }}")).await?;
        globals.report(&moved, || table(std::slice::from_ref(&moved)))
    }
}

pub(super) async fn at(client: &Client, folder: &Path) -> Outcome<Option<Listed>> {
    let query = format!("query($path: String) {{ project(path: $path) {{ {FIELDS} }} }}");
    Ok(client.query(&query, json!({ "path": api_path(folder)? })).await?)
}

fn table(projects: &[Listed]) -> String {
    let mut table = Table::new(["PROJECT", "NAME", "FOLDER"]);
    for project in projects {
        for folder in &project.folders {
            table.row([project.id.clone(), project.name.on_one_line(), folder.path.on_one_line()]);
        }
    }
    table.whole()
}

//! `project list` and `project move`.

use std::path::{Path, PathBuf};

use cynic::QueryFragment;
use serde::Serialize;

use crate::arguments::{Globals, api_path};
use crate::client::{Client, mutations, paged_query, query};
use crate::failure::Outcome;
use crate::schema;
use crate::terminal::{Table, TerminalSafe};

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

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "Project")]
pub(super) struct Listed {
    pub id: String,
    name: TerminalSafe,
    folders: Vec<Folder>,
}

#[derive(Serialize, QueryFragment)]
#[cynic(graphql_type = "ProjectFolder")]
#[serde(rename_all = "camelCase")]
struct Folder {
    host_id: String,
    path: TerminalSafe,
}

paged_query!(ProjectsQuery {} => projects(first: $first, after: $after) on "ProjectConnection" { nodes: Vec<Listed> });
query!(ProjectQuery { path: String } => project(path: $path): Option<Listed>);
mutations! {
    #[derive(cynic::InputObject)]
    move_project(MoveProjectInput { project_id: String, path: String }) -> "ProjectPayload" { project: Listed };
}

impl Project {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let client = globals.connect().await?;
        let Self::Move { project, path } = self else {
            let projects = client.pages(ProjectsQuery::default()).all().await?;
            return globals.report(&projects, || table(&projects));
        };
        let id = at(&client, project.as_ref())
            .await?
            .map(|found| found.id)
            .filter(|_| !project.starts_with("prj_"));
        let moved = client
            .mutate(MoveProjectInput {
                project_id: id.unwrap_or(project),
                path: api_path(&path)?,
            })
            .await?;
        globals.report(&moved, || table(std::slice::from_ref(&moved)))
    }
}

pub(super) async fn at(client: &Client, folder: &Path) -> Outcome<Option<Listed>> {
    Ok(client
        .query(ProjectQuery {
            path: api_path(folder)?,
        })
        .await?)
}

fn table(projects: &[Listed]) -> String {
    let mut table = Table::new(["PROJECT", "NAME", "FOLDER"]);
    for project in projects {
        for folder in &project.folders {
            table.row([
                project.id.clone(),
                project.name.on_one_line(),
                folder.path.on_one_line(),
            ]);
        }
    }
    table.whole()
}

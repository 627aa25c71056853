//! Fixes a role's work, or any commit, as a delivery.

use flightdeck_adapters::host::Environment;
use flightdeck_core::Core;
use flightdeck_core::project::{folder_of, repo_at};
use flightdeck_core::worktree::{repo_of, ship_home, site_repo, take_snapshot};
use flightdeck_domain::project::Folder;
use flightdeck_domain::team::{CallKind, Delivery, DeliveryDetails, Role, StoredFile, check_text};
use flightdeck_domain::worktree::Worktree;
use flightdeck_domain::{
    CallId, Code, DeliveryId, Position, Problem, ProjectId, Snapshot, Text, TreeId, boxed, headline,
};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log};
use flightdeck_kernel::{Actor, Caller, Origin, Result, id, input, or_default};
use flightdeck_projections::{Shared, team};
use futures::FutureExt;

use crate::files::{repo_in, store_artifacts};
use crate::roles::register;
use crate::{Team, conversation_of_role, in_sight, role_row, team_of};

/// A role may make this many for other calls while one waits.
const LOOKED_BACK: usize = 200;

input! {
    /// Work to fix as a delivery.
    pub struct DeliverInput {
        /// The project's id, or a folder in it. A role leaves it out.
        pub project: Option<String>,
        /// The role whose work it is. A role leaves it out.
        pub role: Option<String>,
        /// The default is all that the role's worktree holds now, committed or not, or with no worktree `HEAD`.
        pub commit: Option<String>,
        /// What it is, in 1 to 12,000 characters.
        pub summary: String,
        /// The paths of up to eight files of up to 64 MiB, in the folder that the work is in. They may be ignored ones.
        #[serde(serialize_with = "or_default")]
        pub artifacts: Option<Vec<String>>,
    }
}

pub async fn delivery(log: &Log, actor: &Actor, typed: &str) -> Result<Option<Shared<Delivery>>> {
    in_sight::<Delivery>(log, actor, typed, |it| Some(&it.details.project)).await
}

pub(crate) async fn delivery_row(
    log: &Log,
    actor: &Actor,
    typed: &str,
) -> Result<Shared<Delivery>> {
    delivery(log, actor, typed)
        .await?
        .ok_or_else(|| not_found("delivery", typed, "`flightdeck delivery list` shows them."))
}

/// Newest first.
#[boxed]
pub async fn team_deliveries(
    log: &Log,
    team: &Team,
    before: Option<Position>,
    limit: usize,
) -> Result<Vec<Shared<Delivery>>> {
    let Some(project) = &team.project else {
        return Ok(Vec::new());
    };
    Ok(team::deliveries(
        &mut *log.read().await?,
        (project, None, None),
        before,
        limit,
    )
    .await?)
}

#[boxed]
pub async fn make_delivery(
    core: &Core,
    caller: &Caller,
    new: DeliverInput,
) -> Result<Done<DeliveryId>> {
    let origin = caller.origin_or_agent("deliver", &new)?;
    if let Some(done) = core.log.previous_reply(&origin).await? {
        return Ok(done);
    }
    check_text(&new.summary)?;
    let artifacts = new.artifacts.unwrap_or_default();
    StoredFile::check_names(artifacts.iter().map(String::as_str))?;
    let team = team_of(core, &caller.actor, new.project.as_deref()).await?;
    let role = match &new.role {
        Some(name) if team.own.is_none() => Some(role_row(&core.log, &team, name).await?),
        Some(_) => {
            return Err(Problem::new(
                Code::Forbidden,
                "a role delivers only its own work",
                "leave the role out.",
            ));
        }
        None => team.own.clone(),
    };
    let project = register(core, &origin, &team).await?;
    let (details, folder) =
        parcel_now(core, &project, role.as_ref(), new.commit.as_deref()).await?;
    let artifacts = store_artifacts(core, &details, &folder, artifacts).await?;
    let author = role.map_or_else(|| caller.actor.name.clone(), |role| role.name.clone());
    record_delivery(
        &core.log,
        origin,
        DeliveryDetails {
            author,
            artifacts,
            summary: core.texts.keep(new.summary).await?,
            ..details
        },
    )
    .await
}

/// A role that hands off and names no delivery hands off its own work as it is now.
pub(crate) async fn delivery_to_hand(
    core: &Core,
    origin: &Origin,
    actor: &Actor,
    team: &Team,
    (kind, typed): (CallKind, Option<&str>),
    text: &str,
) -> Result<Option<DeliveryId>> {
    let missing = |why: &str| {
        Problem::invalid(
            format!("a handoff needs a delivery, and {why}"),
            "name one. `flightdeck delivery list` shows them.",
        )
    };
    let role = match (typed, kind, &team.own) {
        (Some(typed), ..) => {
            let row = delivery_row(&core.log, actor, typed).await?;
            let is_ours = Some(&row.details.project) == team.project.as_ref();
            return is_ours
                .then(|| Some(row.id()))
                .ok_or_else(|| missing("that one is another project's"));
        }
        (None, CallKind::Handoff, own) => own.as_ref().ok_or_else(|| missing("none is named"))?,
        // Whoever takes a task over goes on from the work so far, if there is any.
        (None, CallKind::Transfer, Some(own)) if !own.settings.shared => own,
        _ => return Ok(None),
    };
    let (details, _) = parcel_now(core, &role.project, Some(role), None).await?;
    if details.result.changes.files == 0 {
        return if kind == CallKind::Handoff {
            Err(missing("you have changed nothing"))
        } else {
            Ok(None)
        };
    }
    let known = delivery_of_tree(&core.log, &role.project, &details.result.tree).await?;
    let is_untouched = role
        .shift
        .as_ref()
        .is_some_and(|shift| shift.tree.as_ref() == Some(&details.result.tree));
    if let Some(known) = known.filter(|known| is_untouched || known.details.call == details.call) {
        return Ok(Some(known.id()));
    }
    let details = DeliveryDetails {
        summary: Text::short(headline(text, 200)),
        ..details
    };
    Ok(Some(
        record_delivery(&core.log, origin.preliminary(), details)
            .await?
            .reply,
    ))
}

/// Delivers a worktree's latest snapshot, unless that changes nothing or has been delivered. The turn of a call
/// delivers whatever it has changed, since its answer has to name that.
pub(crate) async fn keep_work(
    core: &Core,
    role: &Shared<Role>,
    worktree: &Shared<Worktree>,
    summary: &str,
) -> Result<()> {
    let Some(work) = worktree
        .snapshot
        .as_ref()
        .filter(|work| work.changes.files > 0)
    else {
        return Ok(());
    };
    let is_kept = match role
        .shift
        .as_ref()
        .filter(|shift| shift.tree.as_ref() != Some(&work.tree))
    {
        Some(shift) => delivered_for(&core.log, role, &shift.call)
            .await?
            .is_some_and(|it| it.details.result.tree == work.tree),
        None => delivery_of_tree(&core.log, &role.project, &work.tree)
            .await?
            .is_some(),
    };
    if !is_kept {
        let details = DeliveryDetails {
            summary: summary.into(),
            ..parcel_of(core, role, worktree, work).await?
        };
        record_delivery(&core.log, Origin::following(worktree.updated), details).await?;
    }
    Ok(())
}

/// The latest that a role made while it worked on `call`.
pub(crate) async fn delivered_for(
    log: &Log,
    role: &Shared<Role>,
    call: &CallId,
) -> Result<Option<Shared<Delivery>>> {
    let memory_filter = (&role.project, Some(&role.id()), None);
    let latest =
        team::deliveries(&mut *log.read().await?, memory_filter, None, LOOKED_BACK).await?;
    Ok(latest
        .into_iter()
        .find(|it| it.details.call.as_ref() == Some(call)))
}

async fn delivery_of_tree(
    log: &Log,
    project: &ProjectId,
    tree: &TreeId,
) -> Result<Option<Shared<Delivery>>> {
    Ok(team::deliveries(
        &mut *log.read().await?,
        (project, None, Some(tree)),
        None,
        1,
    )
    .await?
    .pop())
}

async fn parcel_of(
    core: &Core,
    role: &Shared<Role>,
    worktree: &Shared<Worktree>,
    work: &Snapshot,
) -> Result<DeliveryDetails> {
    let repo = repo_of(core, worktree).await?;
    let plan = &worktree.plan;
    let result = repo
        .deliver(&repo.commit_of(work).await?, work.base.clone())
        .await?;
    let result = Snapshot {
        unresolved: work.unresolved.clone(),
        ..result
    };
    Ok(blank(
        &role.project,
        Some(role),
        (&plan.project, plan.home(), plan.base_branch.clone()),
        result,
    ))
}

/// With the folder that the work is in. It has no summary yet.
async fn parcel_now(
    core: &Core,
    project: &ProjectId,
    role: Option<&Shared<Role>>,
    commit: Option<&str>,
) -> Result<(DeliveryDetails, Folder)> {
    let worktree = match role {
        Some(role) => conversation_of_role(&core.log, role)
            .await?
            .and_then(|rows| rows.worktree),
        None => None,
    };
    let (repository, branch, folder) = match (role, &worktree) {
        (Some(role), Some(worktree)) => {
            let plan = &worktree.plan;
            let folder = Folder {
                host: plan.host.clone(),
                path: worktree.path().unwrap_or_default().to_owned(),
            };
            if commit.is_none() {
                let work = if worktree.is_ready() {
                    Some(take_snapshot(core, worktree).await?)
                } else {
                    worktree.snapshot.clone()
                };
                let work = work.ok_or_else(|| {
                    Problem::new(
                        Code::NoSnapshot,
                        "it has no work yet",
                        "wait for its turn to end.",
                    )
                })?;
                return Ok((parcel_of(core, role, worktree, &work).await?, folder));
            }
            (&plan.project, Some(plan.base_branch.clone()), folder)
        }
        _ => {
            let settings = role.map(|role| &role.settings);
            let repository = settings.map_or(project, |it| &it.repository);
            (
                repository,
                settings.and_then(|it| it.base_branch.clone()),
                folder_of(&core.log, repository).await?,
            )
        }
    };
    let repo = repo_in(core, repository).await?;
    let name = commit.unwrap_or("HEAD");
    let home = folder_of(&core.log, repository).await?;
    // `HEAD` is that of the folder which the work is in.
    let there = if folder.path.is_empty() {
        &home
    } else {
        &folder
    };
    let found = match worktree.as_ref().filter(|_| !folder.path.is_empty()) {
        Some(worktree) => {
            site_repo(core, worktree)
                .await?
                .commit_named_in(folder.path.as_ref(), name)
                .await?
        }
        None => {
            repo_at(
                &core.hosts,
                &there.host,
                there.path.as_ref(),
                &Environment::default(),
            )
            .commit_named(name)
            .await?
        }
    };
    let commit = found.ok_or_else(|| {
        not_found(
            "commit",
            name,
            "commit the work first, or leave the commit out.",
        )
    })?;
    if let Some(worktree) = worktree.as_ref().filter(|_| there.host != home.host) {
        ship_home(core, worktree, &commit).await?;
    }
    let branch = repo
        .launch_point(home.path.as_ref(), branch.as_deref())
        .await?
        .branch;
    let apart = || {
        Problem::invalid(
            format!("{name} shares no history with {branch}"),
            "deliver a commit that builds on it.",
        )
    };
    let result = repo
        .deliver(
            &commit,
            repo.fork_point(&commit, &branch).await?.ok_or_else(apart)?,
        )
        .await?;
    Ok((
        blank(project, role, (repository, &home.host, branch), result),
        folder,
    ))
}

async fn record_delivery(
    log: &Log,
    origin: Origin,
    details: DeliveryDetails,
) -> Result<Done<DeliveryId>> {
    let record = log.submit(origin, move |unit| {
        async move {
            let id = id::fresh::<DeliveryId>();
            let details = DeliveryDetails {
                short_id: unit.short_id(&id).await?,
                ..details
            };
            unit.open::<Delivery>(&id, None, details).await.map(|()| id)
        }
        .boxed()
    });
    record.await
}

fn blank(
    project: &ProjectId,
    role: Option<&Shared<Role>>,
    (repository, host, base_branch): (&ProjectId, &flightdeck_domain::HostId, String),
    result: Snapshot,
) -> DeliveryDetails {
    DeliveryDetails {
        short_id: "".into(),
        project: project.clone(),
        repository: repository.clone(),
        host: host.clone(),
        role: role.map(|role| role.id()),
        call: role
            .and_then(|role| role.shift.as_ref())
            .map(|shift| shift.call.clone()),
        author: role.map(|role| role.name.clone()).unwrap_or_default(),
        result,
        base_branch,
        summary: Text::default(),
        artifacts: Vec::new(),
    }
}

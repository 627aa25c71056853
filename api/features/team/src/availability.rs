//! Whether a role can take a call now, and why not.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use flightdeck_core::agent::{choose_agent, finds_signed_out, quota_of};
use flightdeck_core::host::trouble_with;
use flightdeck_core::text::whole_text;
use flightdeck_domain::team::Role;
use flightdeck_domain::token::{Grant, Scope};
use flightdeck_domain::{Code, Problem, boxed};
use flightdeck_kernel::{Actor, Result, clock};
use flightdeck_projections::Shared;

use crate::Context;

/// Asking a program whether it is signed in takes a second, so its answer is kept.
const SIGN_IN_HOLDS: Duration = Duration::from_secs(300);

/// How a role stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, async_graphql::Enum)]
pub enum Availability {
    /// A call would start at once, if its host has a slot.
    Ready,
    /// A call would wait in its queue.
    Busy,
    /// A person has disabled it.
    Disabled,
    /// It has been removed or stopped.
    Removed,
    /// Its agent's program says that it has no login.
    SignedOut,
    /// Its agent's account has reached a limit, which has not reset yet.
    OutOfQuota,
    /// Its agent's program or key is missing.
    Unusable,
}

/// For each role, whether its agent was last found signed out, and when.
#[derive(Default)]
pub(crate) struct SignIns(Mutex<HashMap<String, (bool, Instant)>>);

impl SignIns {
    fn with<T>(&self, act: impl FnOnce(&mut HashMap<String, (bool, Instant)>) -> T) -> T {
        act(&mut self
            .0
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    pub(crate) fn forget(&self, role: &str) {
        self.with(|known| known.remove(role));
    }
}

/// With the reason why it would refuse a call, if it would. A reader's token runs no program to find out.
#[boxed]
pub async fn availability(
    context: &Context,
    actor: &Actor,
    role: &Shared<Role>,
) -> Result<(Availability, Option<Problem>)> {
    let refusal = |availability, why: String, hint: String| {
        Ok((
            availability,
            Some(Problem::new(Code::RoleUnavailable, why, hint)),
        ))
    };
    let name = &role.name;
    if role.removed {
        return refusal(
            Availability::Removed,
            "it has been removed".into(),
            "`flightdeck role list` shows the others.".into(),
        );
    }
    if !role.enabled {
        return refusal(
            Availability::Disabled,
            "it is disabled".into(),
            format!("run `flightdeck role enable {name}`."),
        );
    }
    let settings = &role.settings;
    let environment = context.core.environment_store.get(&role.id).await?;
    let host = context
        .core
        .log
        .row::<flightdeck_domain::host::Host>(&settings.host)
        .await?;
    if let Some(problem) = trouble_with(&context.core.hosts, &host)
        .await
        .filter(|_| context.core.log.require_active().is_ok())
    {
        return Ok((Availability::Unusable, Some(problem)));
    }
    let agent = match choose_agent(
        &context.core,
        &whole_text(&context.core.texts, &settings.agent).await?,
        &settings.host,
        &environment,
    )
    .await
    {
        Ok(agent) => agent,
        Err(problem) => return Ok((Availability::Unusable, Some(problem))),
    };
    let spent = quota_of(&context.core.log, &agent.name, &settings.host)
        .await?
        .filter(|quota| quota.used_percent >= Some(100));
    if let Some(reset) = spent
        .and_then(|quota| quota.resets_at)
        .filter(|reset| *reset > clock::now())
    {
        let why = format!(
            "`{}` is out of quota until {}",
            agent.name,
            reset.format("%Y-%m-%d %H:%M UTC")
        );
        return refusal(
            Availability::OutOfQuota,
            why,
            format!("wait, or run `flightdeck role set {name} --agent AGENT`."),
        );
    }
    let may_ask =
        actor.grant != Grant::Scope(Scope::Read) && context.core.log.require_active().is_ok();
    let is_signed_out = match context.sign_ins.with(|known| known.get(&role.id).copied()) {
        Some((is_signed_out, at)) if !may_ask || at.elapsed() < SIGN_IN_HOLDS => is_signed_out,
        _ if !may_ask => false,
        _ => {
            let found =
                finds_signed_out(&context.core, &agent, &settings.host, &environment).await?;
            context
                .sign_ins
                .with(|known| known.insert(role.id.clone(), (found, Instant::now())));
            found
        }
    };
    if is_signed_out {
        let hint = format!("sign in to `{}` in a terminal, then try again.", agent.name);
        return refusal(
            Availability::SignedOut,
            format!("`{}` is signed out", agent.name),
            hint,
        );
    }
    Ok((
        if role.has_work() {
            Availability::Busy
        } else {
            Availability::Ready
        },
        None,
    ))
}

/// A sign-in that was missing is asked about afresh, since the user may just have made it.
pub(crate) async fn require_available(
    context: &Context,
    actor: &Actor,
    role: &Shared<Role>,
) -> Result<()> {
    context
        .sign_ins
        .with(|known| known.retain(|id, (is_signed_out, _)| *id != role.id || !*is_signed_out));
    let (_, obstacle) = availability(context, actor, role).await?;
    obstacle.map_or(Ok(()), |problem| {
        Err(problem.prevents("call", format!("@{}", role.name)))
    })
}

//! Issues tokens, and tells whose a secret is.

use std::num::NonZeroUsize;
use std::sync::Mutex;

use chrono::{DateTime, Utc};
use flightdeck_adapters::data_folder::DataFolder;
use flightdeck_domain::log::digest;
use flightdeck_domain::token::{Grant, Issued, OWNER, PREFIX, Scope, Token, TokenCommand};
use flightdeck_domain::{Code, Id, Position, Problem, RunId, TerminalId, TokenId, boxed, token};
use flightdeck_kernel::id::not_found;
use flightdeck_kernel::log::{Done, Log, Mode};
use flightdeck_kernel::mutex::lock;
use flightdeck_kernel::{Actor, Caller, Origin, Result, clock, id};
use flightdeck_projections::{Shared, catalogue};
use futures::FutureExt;
use lru::LruCache;

use crate::Core;

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");

/// The secrets that a server keeps in its data folder.
pub struct Keys {
    owner: String,
    agents: String,
    /// The token that each digest last belonged to. Its row is still asked each time.
    holders: Mutex<LruCache<String, TokenId>>,
}

impl Keys {
    pub fn open(data: &DataFolder) -> Result<Self> {
        Ok(Self {
            owner: data.remembered("owner.token", fresh_secret)?,
            agents: data.remembered("agents.key", fresh_secret)?,
            holders: Mutex::new(LruCache::new(REMEMBERED)),
        })
    }

    /// What servers show each other.
    pub fn peer_secret(&self) -> String {
        digest(&["peer", &self.agents])
    }

    /// Derived rather than drawn, so that a run can still be started after a crash that followed its intent.
    pub fn secret_of(&self, run: &RunId) -> String {
        format!("{PREFIX}{}", digest(&[run.as_str(), &self.agents]))
    }
}

pub(crate) fn fresh_secret() -> String {
    format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub(crate) fn issued(name: String, grant: Grant, secret: &str) -> Issued {
    Issued {
        name,
        grant,
        digest: digest(&[secret]),
        expires_at: None,
    }
}

/// A token that has just been issued.
pub struct NewToken {
    pub id: TokenId,
    /// Only the first answer has it: it is stored nowhere.
    pub secret: Option<String>,
}

/// The admin token for `server.json`. It stays the same from one start to the next.
pub fn owner_token(keys: &Keys) -> &str {
    &keys.owner
}

/// Each server has one owner token, under an id made from its host's. So when the file that holds it is
/// replaced, the old one stops working, and other servers' are left alone.
#[boxed]
pub async fn register_owner(core: &Core) -> Result<()> {
    let owner = issued(
        OWNER.into(),
        Grant::Scope(Scope::Admin),
        owner_token(&core.keys),
    );
    let id: TokenId = flightdeck_domain::Id::compose(&digest(&[core.hosts.here().as_str()])[..26]);
    let register = core.log.submit(Origin::system(), move |unit| {
        async move {
            match unit.state::<Token>(&id).await? {
                Some(_) => {
                    unit.change::<Token>(
                        &id,
                        TokenCommand::Replace {
                            digest: owner.digest,
                        },
                    )
                    .await
                }
                None => unit.open::<Token>(&id, None, owner).await,
            }
        }
        .boxed()
    });
    register.await.map(drop)
}

pub async fn authenticate(core: &Core, secret: &str) -> Result<Actor> {
    // A log that is not acted on has no record of this server's owner.
    if core.log.mode() != Mode::Active && digest(&[secret]) == digest(&[owner_token(&core.keys)]) {
        return Ok(Actor {
            name: OWNER.into(),
            grant: Grant::Scope(Scope::Admin),
        });
    }
    let Some(token) = working_token(core, digest(&[secret])).await? else {
        let hint = "use the token in server.json, or one from `flightdeck token create`.";
        return Err(Problem::new(
            Code::Unauthenticated,
            "the token is unknown, revoked or expired",
            hint,
        ));
    };
    Ok(Actor {
        name: token.issued.name.clone(),
        grant: token.issued.grant.clone(),
    })
}

/// An agent that has no guard can read the owner's token. `mark` is that of the process which presents one.
pub async fn refuse_owner_inside_run(core: &Core, actor: &Actor, mark: &str) -> Result<()> {
    let (OWNER, Ok(mark)) = (&*actor.name, mark.parse()) else {
        return Ok(());
    };
    let Some(run) = core.runs.marked(mark).await? else {
        return Ok(());
    };
    // A person types in a terminal.
    if run.as_str().starts_with(TerminalId::PREFIX) {
        return Ok(());
    }
    let hint = "an agent uses the token in FLIGHTDECK_TOKEN. Run this from a shell of your own.";
    Err(Problem::new(
        Code::Forbidden,
        "the owner's token is not taken from inside an agent, a setup or a check",
        hint,
    ))
}

async fn working_token(core: &Core, digest: String) -> Result<Option<Shared<Token>>> {
    let works =
        |token: &Shared<Token>| token.issued.digest == digest && token.works_at(clock::now());
    let holder = lock(&core.keys.holders).get(&digest).cloned();
    if let Some(id) = holder
        && let Some(token) = core.log.view(id.as_str()).await?.filter(works)
    {
        return Ok(Some(token));
    }
    let found = catalogue::token_with_digest(&mut *core.log.read().await?, &digest)
        .await?
        .filter(works);
    Ok(found.inspect(|token| _ = lock(&core.keys.holders).put(digest, token.id())))
}

/// A name is never given out twice, so an event's actor always means one token.
#[boxed]
pub async fn create_token(
    log: &Log,
    caller: &Caller,
    name: String,
    scope: Scope,
    expires_at: Option<DateTime<Utc>>,
) -> Result<Done<NewToken>> {
    let origin = caller.origin(Scope::Admin, "createToken", &(&name, scope, expires_at))?;
    token::check_name(&name)?;
    let secret = fresh_secret();
    let issued = Issued {
        expires_at,
        ..issued(name, Grant::Scope(scope), &secret)
    };
    issue_token(log, origin, id::fresh(), issued, secret).await
}

async fn issue_token(
    log: &Log,
    origin: Origin,
    id: TokenId,
    issued: Issued,
    secret: String,
) -> Result<Done<NewToken>> {
    let new = id.clone();
    let create = log.submit(origin, move |unit| {
        async move {
            if let Some(end) = issued.expires_at.filter(|end| *end <= clock::now()) {
                return Err(Problem::invalid(
                    format!("the token would expire at {end}, which has passed"),
                    "give a time that is still to come.",
                ));
            }
            if catalogue::token_named(unit.connection().await?, &issued.name)
                .await?
                .is_some()
            {
                let message = format!("a token has been named `{}` before", issued.name);
                return Err(Problem::new(
                    Code::AlreadyExists,
                    message,
                    "choose another name.",
                ));
            }
            unit.open::<Token>(&new, None, issued).await.map(|()| new)
        }
        .boxed()
    });
    let Done { reply, position } = create.await?;
    Ok(Done {
        reply: NewToken {
            secret: (reply == id).then_some(secret),
            id: reply,
        },
        position,
    })
}

/// The secret of a link that signs one browser in. That browser becomes a token like any other.
#[boxed]
pub async fn create_sign_in(log: &Log, caller: &Caller, scope: Scope) -> Result<Done<NewToken>> {
    let origin = caller.origin(Scope::Admin, "createSignIn", &scope)?;
    let id = id::fresh::<TokenId>();
    let secret = fresh_secret();
    let name = format!("browser-{}", &id.as_str()[id.as_str().len() - 8..]);
    let issued = Issued::for_link(name, scope, digest(&[&secret]), clock::now());
    issue_token(log, origin, id, issued, secret).await
}

#[boxed]
pub async fn sign_in(log: &Log, caller: &Caller) -> Result<Done<NewToken>> {
    let origin = caller.origin_of_link()?;
    let name = caller.actor.name.clone();
    let secret = fresh_secret();
    let command = TokenCommand::SignIn {
        digest: digest(&[&secret]),
        now: clock::now(),
    };
    let Done {
        reply: id,
        position,
    } = change_token(log, origin, name, command).await?;
    Ok(Done {
        reply: NewToken {
            id,
            secret: Some(secret),
        },
        position,
    })
}

#[boxed]
pub async fn revoke_token(log: &Log, caller: &Caller, name: String) -> Result<Done<TokenId>> {
    let origin = caller.origin(Scope::Admin, "revokeToken", &name)?;
    if name.eq_ignore_ascii_case(OWNER) {
        let hint = "to replace it, stop the server, delete owner.token in the data folder, and start it again.";
        return Err(Problem::new(
            Code::IllegalTransition,
            "the owner token cannot be revoked",
            hint,
        ));
    }
    change_token(log, origin, name, TokenCommand::Revoke).await
}

async fn change_token(
    log: &Log,
    origin: Origin,
    name: String,
    command: TokenCommand,
) -> Result<Done<TokenId>> {
    let change = log.submit(origin, move |unit| {
        async move {
            let token = catalogue::token_named(unit.connection().await?, &name).await?;
            let id = token
                .ok_or_else(|| not_found("token", &name, "`flightdeck token list` shows them."))?
                .id();
            unit.change::<Token>(&id, command).await.map(|()| id)
        }
        .boxed()
    });
    change.await
}

#[boxed]
pub async fn tokens(log: &Log, after: Position, limit: usize) -> Result<Vec<Shared<Token>>> {
    Ok(catalogue::scoped_tokens(&mut *log.read().await?, after, limit).await?)
}

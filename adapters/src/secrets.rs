//! The secrets that this server has come to know, which it masks in every text.

use std::sync::{Arc, PoisonError, RwLock};

use flightdeck_domain::is_worth_hiding;
use flightdeck_domain::secret::{Kind, Masker};

use crate::host::Environment;

/// The secrets to mask. A clone is another handle to the same ones.
#[derive(Clone, Default)]
pub struct KnownSecrets(Arc<RwLock<Arc<Masker>>>);

impl KnownSecrets {
    pub fn now(&self) -> Arc<Masker> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(crate) fn change(&self, change: impl FnOnce(Masker) -> Masker) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        *known = Arc::new(change(Masker::clone(&known)));
    }

    pub fn learn_all<'a>(&self, secrets: impl IntoIterator<Item = &'a str>, kind: Kind) {
        let known = self.now();
        let is_new = |secret: &&str| {
            (kind == Kind::Redacted || is_worth_hiding(secret)) && !known.knows(secret, kind)
        };
        let new = Vec::from_iter(secrets.into_iter().filter(is_new));
        if !new.is_empty() {
            self.change(|masker| masker.with(new, kind));
        }
    }

    /// One of Flightdeck's own credentials.
    pub fn learn(&self, secret: &str) {
        self.learn_all([secret], Kind::Own);
    }

    pub fn learn_from(&self, environment: &Environment) {
        self.learn_all(environment.secrets(), Kind::Users);
    }

    pub fn mask(&self, text: String) -> String {
        self.now().mask(text)
    }

    /// `environment`, able to reveal each of `secrets`.
    pub fn confide<'a>(
        &self,
        environment: Environment,
        secrets: impl IntoIterator<Item = &'a str>,
    ) -> Environment {
        let known = self.now();
        secrets
            .into_iter()
            .fold(environment, |environment, secret| {
                environment.confiding(&known.id_of(secret), secret)
            })
    }

    /// `environment`, able to reveal whatever is masked in `texts`.
    pub fn confide_from<'a>(
        &self,
        environment: Environment,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Environment {
        let known = self.now();
        self.confide(
            environment,
            texts.into_iter().flat_map(|text| known.revealable(text)),
        )
    }
}

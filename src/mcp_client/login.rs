//! The tokens of a server that the user has signed in to, in a private file that any process may refresh.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
    StoredCredentials,
};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::stop::{POLL_INTERVAL, Stop};
use crate::{limits, runtime, text};

const FOLDER: &str = "mcp-logins";
/// A token is refreshed this long before it expires, or halfway through a shorter life.
const MARGIN: Duration = Duration::from_secs(60);

/// Where one server's sign-in is kept, whether or not there is one.
pub struct Login {
    server: String,
    file: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredLogin {
    /// The digest of the address that the tokens were given for. No other is sent them.
    pub address: String,
    pub client_secret: Option<String>,
    pub credentials: StoredCredentials,
}

/// The fields of a token response that rmcp has no accessor for.
#[derive(Deserialize)]
struct TokenGrant {
    access_token: String,
    expires_in: Option<u64>,
}

impl Login {
    pub fn new(state_dir: &Path, server: &str) -> Self {
        let file = state_dir
            .join(FOLDER)
            .join(format!("{}.json", text::digest(server)));
        Self {
            server: server.to_owned(),
            file,
        }
    }

    /// The command that signs in, in backticks.
    pub fn command(&self) -> String {
        format!(
            "`tools mcp login {}`",
            shlex::try_quote(&self.server).unwrap_or_default()
        )
    }

    /// Removes the sign-in, and says whether there was one.
    pub fn forget(&self, stop: &Stop) -> Result<bool> {
        if !self.file.exists() {
            return Ok(false);
        }
        let _turn = self.lock(stop)?;
        std::fs::remove_file(&self.file)
            .context(|| format!("cannot remove {}", self.file.display()))?;
        Ok(true)
    }

    /// A token that is good for now, unless the user never signed in at `url`. `refused` is one that the
    /// server has just turned down.
    pub(super) fn access_token(
        &self,
        url: &Url,
        refused: Option<&str>,
        stop: &Stop,
    ) -> Result<Option<String>> {
        if !self.file.exists() {
            return Ok(None);
        }
        // A refresh token may be good for one use only. So processes take turns, and the second reads the tokens
        // that the first was given.
        let _turn = self.lock(stop)?;
        let Some(mut stored) = self
            .load()?
            .filter(|stored| stored.address == text::digest(url.as_str()))
        else {
            return Ok(None);
        };
        let grant = stored.grant().ok_or_else(|| self.expired())?;
        if Some(grant.access_token.as_str()) != refused && !stored.is_due(&grant) {
            return Ok(Some(grant.access_token));
        }

        // This ignores `stop`: giving up halfway would lose the new refresh token. rmcp bounds each request.
        stored.credentials = match runtime::block_on(&Stop::default(), stored.refreshed(url))? {
            Ok(credentials) => credentials,
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                return Err(self.expired());
            }
            Err(cause) => {
                return Err(
                    Error::failed(format!("cannot renew the sign-in: {cause}")).hint(format!(
                        "if this goes on, sign in again with {}",
                        self.command()
                    )),
                );
            }
        };
        self.write(&stored)?;
        Ok(stored.grant().map(|grant| grant.access_token))
    }

    pub(super) fn expired(&self) -> Error {
        Error::failed(format!("the sign-in has expired: run {}", self.command()))
    }

    pub(super) fn keep(&self, stored: &StoredLogin, stop: &Stop) -> Result<()> {
        let _turn = self.lock(stop)?;
        self.write(stored)
    }

    fn load(&self) -> Result<Option<StoredLogin>> {
        if !self.file.exists() {
            return Ok(None);
        }
        let text = text::read(&self.file, limits::FILE_BYTES)
            .map_err(|error| error.within(self.file.display()))?;
        serde_json::from_str(&text).map_err(|_| self.expired())
    }

    /// Writes through a temporary file, which is private from the start and keeps that mode.
    fn write(&self, stored: &StoredLogin) -> Result<()> {
        let write = || -> std::io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(self.folder())?;
            draft.write_all(&serde_json::to_vec(stored)?)?;
            draft.as_file().sync_all()?;
            draft.persist(&self.file).map_err(|failure| failure.error)?;
            Ok(())
        };
        write().context(|| format!("cannot write {}", self.file.display()))
    }

    fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(&self.file)
    }

    fn lock(&self, stop: &Stop) -> Result<File> {
        let path = self.file.with_extension("lock");
        let locking = || format!("cannot lock {}", path.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(self.folder())
            .context(locking)?;
        let file = File::create(&path).context(locking)?;
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => stop.sleep(POLL_INTERVAL)?,
                outcome => {
                    outcome.context(locking)?;
                    return Ok(file);
                }
            }
        }
    }
}

impl StoredLogin {
    fn grant(&self) -> Option<TokenGrant> {
        serde_json::from_value(serde_json::json!(self.credentials.token_response)).ok()
    }

    /// Whether the token is due for a refresh. This reads the system's clock, by which rmcp noted the time of
    /// receipt.
    fn is_due(&self, grant: &TokenGrant) -> bool {
        let Some(received) = self.credentials.token_received_at else {
            return false;
        };
        let Some(life) = grant.expires_in else {
            return false;
        };
        let age = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs()
            .saturating_sub(received);
        age >= life - MARGIN.as_secs().min(life / 2)
    }

    /// Gets new tokens. rmcp refuses if the server now names another issuer than the one that gave the old ones.
    async fn refreshed(&self, url: &Url) -> Result<StoredCredentials, AuthError> {
        let mut manager = AuthorizationManager::new(url.clone()).await?;
        let store = InMemoryCredentialStore::new();
        store.save(self.credentials.clone()).await?;
        manager.set_credential_store(store.clone());
        let metadata = manager.resolve_metadata().await?.metadata;
        manager.set_metadata(metadata);
        let mut client = OAuthClientConfig::new(&self.credentials.client_id, url.as_str());
        client.client_secret.clone_from(&self.client_secret);
        manager.configure_client(client)?;
        manager.refresh_token().await?;
        store.load().await?.ok_or(AuthError::AuthorizationRequired)
    }
}

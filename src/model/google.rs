//! Google Cloud's access tokens, which last an hour and are then made anew.

use std::sync::Arc;

use gcp_auth::{CustomServiceAccount, TokenProvider};
use reqwest::header::HeaderValue;
use tokio::sync::OnceCell;

use super::fault::{Class, Fault};
use super::secret::Secrets;

const SCOPES: &[&str] = &["https://www.googleapis.com/auth/cloud-platform"];

pub(super) struct Google {
    /// A service account's key. With none, the library looks where Google's own tools keep a login.
    file: Option<String>,
    /// Set once it has given a token.
    source: OnceCell<Arc<dyn TokenProvider>>,
}

impl Google {
    pub fn new(file: Option<String>) -> Self {
        Self { file, source: OnceCell::new() }
    }

    /// The `authorization` of a request that is sent now. Its token joins `secrets`.
    pub async fn authorization(&self, secrets: &Secrets) -> Result<HeaderValue, Fault> {
        let fault = |class, why: &dyn std::fmt::Display| {
            Fault::new(class, format!("Google gave no access token: {why}"))
        };
        let source = self.source.get_or_try_init(|| self.log_in()).await;
        let source = source.map_err(|why| fault(Class::Access, &why))?;
        let token = source.token(SCOPES).await.map_err(|why| fault(Class::Passing, &why))?;
        secrets.add(token.as_str());
        let value = HeaderValue::try_from(format!("Bearer {}", token.as_str()));
        let mut value = value.map_err(|why| fault(Class::Access, &why))?;
        value.set_sensitive(true);
        Ok(value)
    }

    async fn log_in(&self) -> Result<Arc<dyn TokenProvider>, gcp_auth::Error> {
        let source: Arc<dyn TokenProvider> = match &self.file {
            Some(file) => Arc::new(CustomServiceAccount::from_file(file)?),
            None => gcp_auth::provider().await?,
        };
        source.token(SCOPES).await?;
        Ok(source)
    }
}

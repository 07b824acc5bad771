//! The plain types that all stages of a launch share.

mod access;
mod agent_dirs;
mod broker;
mod broker_mode;
mod calls;
mod coverage;
mod credential;
mod credentials_mode;
mod guarantee;
mod host_name;
mod host_pattern;
mod network_mode;
mod orchestrator;
mod origin;
mod permissions;
mod protected_path;
mod proxy;
pub mod report;
mod request;
mod saved;
mod site;
mod socket_limit;
mod supervision;
mod upstream;
mod url;

pub use access::{Access, Operation};
pub use agent_dirs::AgentDirs;
pub use broker::{Bounds, BrokerReport, Duties, Duty, FREE_DIR, Position};
pub use broker_mode::BrokerMode;
pub use calls::{BadCallPattern, CallPattern, CallRefusal, Calls};
pub use coverage::{Coverage, ViewOfGitDir};
pub use credential::{CredentialReport, CredentialUse};
pub use credentials_mode::CredentialsMode;
pub use guarantee::{ABI_SCOPES, ABI_SOCKETS, ABI_TRUNCATE, Guarantee, Guarantees, Status};
pub use host_name::{Host, HostAndPort, HostError};
pub use host_pattern::{HostPattern, HostPatternError};
pub use network_mode::NetworkMode;
pub use orchestrator::{
    AGENT_VARIABLES, AgentVariable, BundledAgent, OrchestratorReport, PrivateDirs,
};
pub use origin::{Layer, Name, Origin, PROJECT_POLICY, Source};
pub use permissions::{GrantedPath, Override, Permissions, SocketControl, Viewpoint};
pub use protected_path::ProtectedPath;
pub use proxy::{ProxyDecision, ProxyRules};
pub use report::Report;
pub use request::{NetOption, Options, Request, SettingsLoad, path_parser};
pub use saved::{Allowance, Change, Reach, Saved, SavedChange, SavedHostRules};
pub use site::{Site, SiteError};
pub use socket_limit::SocketLimit;
pub use supervision::{BadTimeout, ReviewOutcome, RunEnd, Supervision, parse_timeout};
pub use upstream::{Traffic, Upstream, UpstreamError, UpstreamProxy};
pub use url::{HTTP_PORT, HTTPS_PORT, Url, WEB_PORTS};

//! Why a grant cannot become a plan on this host.

use std::io;

use crate::base::examine::Unexamined;
use crate::base::os_text::OsText;
use crate::grant::{Absent, Refusal};
use crate::host::Namespaces;
use crate::host::broker::NoBroker;
use crate::host::descriptors::DescriptorError;
use crate::model::{Guarantee, HostPattern, Origin, Source, UpstreamError};

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the `files` guarantee is always required; grant more with --read or --write instead")]
    FilesWaived,
    #[error(
        "strict mode requires what this host cannot enforce: {}{}; see `inbounds doctor`, or \
         waive each with --without",
        super::guarantees::list(.0),
        .1.map(|obstacle| format!(" (no broker: {obstacle})")).unwrap_or_default()
    )]
    StrictUnmet(Vec<Guarantee>, Option<NoBroker>),
    #[error("{by} requires `{guarantee}`, which --without waives; leave one out")]
    RequiredButWaived { guarantee: Guarantee, by: Source },
    #[error("{by} requires `{guarantee}`, which {detail}; see `inbounds doctor`")]
    RequiredButLacking {
        guarantee: Guarantee,
        by: Source,
        detail: String,
    },
    #[error("{by} requires `{guarantee}`, but the network is open; add --net none or --allow-host")]
    RequiredButOpen { guarantee: Guarantee, by: Source },
    #[error(
        "{asked_by}: allowing only {socket} needs Landlock ABI 9 (Linux 7.1), not {abi}, or the \
         broker ({obstacle}); add --without sockets to open every Unix socket, Docker's and D-Bus's too"
    )]
    SingleSocket {
        asked_by: Source,
        socket: OsText,
        abi: u32,
        obstacle: NoBroker,
    },

    #[error("{0} is more than the outer launch may reach; a nested launch can only narrow")]
    HostBeyondOuterLaunch(HostPattern),
    #[error("{0} is not among the hosts that the system policy allows; ask its administrator")]
    HostBeyondCeiling(HostPattern),
    #[error(
        "a nested launch shares the outer launch's proxy, which also allows {0}; add --allow-host \
         '{0}', or use --net none"
    )]
    OuterProxyIsWider(HostPattern),
    #[error(
        "an allowlist needs a network namespace ({0}) or the broker ({1}); see `inbounds doctor`, \
         use --net none, or restrict the container's network instead"
    )]
    NoNetworkNamespace(String, NoBroker),
    #[error("cannot use the upstream proxy: {0}")]
    Upstream(#[from] UpstreamError),
    #[error("the proxy cannot listen on the host's loopback: {0}")]
    NoProxyPort(io::Error),
    #[error(transparent)]
    Credential(#[from] super::credentials::CredentialError),
    #[error(
        "credentials cannot be kept outside here, since the outer launch's command has them; start \
         that launch with --credentials outside"
    )]
    CredentialsInOuterLaunch,

    #[error(
        "the agent is told its settings through {0}, which the system policy forbids; ask its \
         administrator"
    )]
    VariableBeyondCeiling(OsText),

    #[error("cannot stand in for the orchestrator's agents, because {0}")]
    NoStandIns(&'static str),
    #[error("files.shared_tmp: refusing /tmp: {0}")]
    SharedTmp(#[from] super::shared_tmp::Obstacle),
    #[error("{0} is hidden, so the command cannot start in it; hide something narrower")]
    StartDirHidden(OsText),
    #[error(
        "{origin}: `protect` cannot be enforced for {path} without a mount namespace \
         ({namespaces}){or_the_broker}; in a container, mount it with `{container_options}`, or \
         add --without protect"
    )]
    ProtectionNeedsMounts {
        origin: Box<Origin>,
        path: OsText,
        namespaces: Namespaces,
        /// Empty for a hidden path, which no broker could hold.
        or_the_broker: String,
        container_options: String,
    },

    #[error(transparent)]
    NothingToProtect(Absent),

    #[error(
        "{0} asks for a checkpoint, which the outer launch's command could change; start the \
         outermost launch with --checkpoint"
    )]
    CheckpointInsideLaunch(Source),
    #[error("{0} asks for a checkpoint, but there is no state directory; set XDG_STATE_HOME")]
    NowhereForCheckpoint(Source),
    #[error("the command could reach the checkpoints in {0}; grant nothing that holds them")]
    CheckpointExposed(OsText),
    #[error(
        "the system policy requires a checkpoint, but the hidden {0} would be writable and not \
         saved; do not waive `protect`"
    )]
    UnsavedUnderCeiling(OsText),

    #[error("audit log {path}: {cause}")]
    LogUnresolvable { path: OsText, cause: io::Error },
    #[error("the command could write the audit log {0}; keep it outside every writable grant")]
    LogExposed(OsText),
    #[error(
        "the command could send records of its own to the journal at {0}; do not grant that socket"
    )]
    JournalExposed(OsText),
    #[error("cannot describe the launch: {0}")]
    Report(#[from] serde_json::Error),
    #[error(transparent)]
    Descriptor(#[from] DescriptorError),
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

//! Why a policy cannot be used.

use super::mistakes::{Nearest, PastedText, Suggestion};
use crate::base::examine::Unexamined;
use crate::base::files::FileError;
use crate::base::os_text::OsText;
use crate::host::PathError;
use crate::model::{BadCallPattern, BadTimeout, HostPatternError, Origin, SiteError, Source};
use crate::state::PlantedPath;
use crate::state::review::RecordError;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    /// `place` is `FILE:LINE`.
    #[error("{place}: {problem}")]
    InFile { place: String, problem: Problem },
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
    #[error("cannot use policy {path}: {cause}")]
    Unusable { path: OsText, cause: FileError },
    #[error(
        "cannot use policy {path}: users other than root can write {writable}; chown it to root \
         and chmod go-w"
    )]
    NotRootsAlone { path: OsText, writable: OsText },
    #[error("the built-in policy {name} is damaged ({cause}); please report this")]
    Damaged {
        name: &'static str,
        cause: postcard::Error,
    },
    #[error(
        "no policy is called '{name}'{nearest}; see `inbounds policy list`, or write ./{name} for \
         a file"
    )]
    Unknown { name: OsText, nearest: Nearest },
    #[error(
        "no policy is called '{0}'; -p is --policy here, and an agent's own options go after its \
         name"
    )]
    LooksLikePrompt(OsText),
    #[error(
        "{0} is a link to something that is not a project policy; `inbounds policy check {0}` \
         says why"
    )]
    ProjectLink(OsText),
    #[error("{policy}: {cause}")]
    AgentHost {
        policy: Source,
        cause: HostPatternError,
    },

    #[error("--env needs a variable's name: NAME or NAME=VALUE")]
    EnvWithoutName,
    #[error("--env takes one name, with no comma or space; repeat it for each variable")]
    EnvWithSeveralNames,
    #[error("--env: the system policy forbids {0}; leave it out, or ask its administrator")]
    EnvUnderCeiling(OsText),
    #[error(
        "{0}: the system policy requires `protect`, so nothing can be unprotected; leave it out, \
         or ask its administrator"
    )]
    UnprotectUnderCeiling(Origin),
    #[error(
        "{0}: the system policy requires a checkpoint, so nothing more can be left out of it; \
         leave this out, or ask its administrator"
    )]
    SkipUnderCeiling(Origin),
    #[error(
        "--agent-dirs write is more than the outer launch has; a nested launch can only narrow, so \
         leave it out, or use `inbounds --add-dir`"
    )]
    AgentDirsBeyondOuter,
    #[error("--net open contradicts a policy or option that closes the network; leave one out")]
    OpenContradictsClosed,
    #[error("--allow-host and --allow-port contradict --net none (or a policy's); leave one out")]
    AllowlistContradictsNone,
    #[error(
        "--without network (or a policy's) would leave open what the options close; leave one out"
    )]
    WaiverContradictsClosed,
    #[error("{0} requires `credentials`, which --credentials inside gives up; leave one out")]
    InsideContradictsRequired(Source),
    #[error(
        "--without credentials (or a policy's) contradicts --credentials outside; leave one out"
    )]
    WaiverContradictsOutside,

    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Record(#[from] RecordError),
}

/// What is wrong at one place in a policy file.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("this is not UTF-8; save the file as UTF-8")]
    NotUtf8,
    #[error("{}{pasted}", .cause.message().trim())]
    Malformed {
        cause: Box<toml::de::Error>,
        pasted: PastedText,
    },
    #[error("unknown key `{key}`{suggestion}{pasted}")]
    UnknownKey {
        key: String,
        suggestion: Suggestion,
        pasted: PastedText,
    },
    #[error("`version = 1` is missing; put it on the first line")]
    NoVersion,
    #[error("this release reads `version = 1` only")]
    OtherVersion,
    #[error("it names more than 10,000 paths; grant their directories")]
    TooManyPaths,
    #[error("an agent's policy needs an [agent] table")]
    NoAgentTable,
    #[error("no policy is called '{name}'{nearest}")]
    UnknownInclude { name: OsText, nearest: Nearest },

    #[error(
        "`{0}` could widen the sandbox, or hinder a later launch, so a project file may not have \
         it; move it to your user policy"
    )]
    WidensInProject(String),
    #[error("a project file takes no variables; write the path out")]
    VariableInProject,
    #[error("`except` is allowed only in the user's or the system's policy")]
    MisplacedExcept,
    #[error("[ceiling] belongs at the top level of the system policy")]
    MisplacedCeiling,
    #[error(transparent)]
    Timeout(BadTimeout),
    #[error("`rebuildable` takes the names of directories; put a path under `skip`")]
    PathAmongNames,
    #[error("a ceiling takes no variables, and `~` needs a passwd entry")]
    VariableInCeiling,
    #[error("the system policy forbids the variable {0}; leave it out, or ask its administrator")]
    ForbiddenVariable(OsText),
    #[error("a policy cannot be called `.` or `..`; rename the file")]
    BadName,
    #[error("this takes no pattern; a section applies beneath its directory too")]
    PatternInSection,
    #[error("a command could have planted the link {0}; name its target")]
    PlantedSection(PlantedPath),

    #[error("the path is blank; name one, or leave it out")]
    BlankPath,
    #[error("it holds a NUL")]
    Nul,
    #[error("{0} is not set; set it, or do without this policy")]
    UnsetVariable(OsText),
    #[error("`${{` is not closed; `$${{` is a literal one")]
    UnclosedVariable,
    #[error("a variable is written `${{NAME}}`; for a file so named, start with `./`")]
    VariableWithoutBraces,
    #[error("this is not a variable's name")]
    BadVariableName,

    #[error("a copy takes `scrub` or `unset`, not both")]
    ScrubAndUnset,
    #[error("this path must lie in ${{cache}}, ${{state}} or ${{login}}")]
    TargetNotPrivate,
    #[error("an entry is a relative path, without `.` or `..`")]
    BadEntry,
    #[error("{0} does not give a port from 1 to 65535")]
    NotAPort(OsText),
    #[error(transparent)]
    Host(HostPatternError),

    #[error("this [[credential]] needs {0}")]
    IncompleteCredential(&'static str),
    #[error("this is not a header's name")]
    BadHeader,
    #[error("a repository is written as OWNER/NAME")]
    BadRepository,
    #[error("this is not a JSON object")]
    NotJsonObject,
    #[error(transparent)]
    Site(SiteError),
    #[error(transparent)]
    Call(BadCallPattern),
}

//! Why credentials cannot be kept outside. No message holds a value.

use nix::errno::Errno;

use super::LoginError;
use crate::base::examine::Unexamined;
use crate::base::os_text::OsText;
use crate::base::settings::Malformed;
use crate::state::running::RunningError;

#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error(
        "{0} holds a credential that cannot be kept outside; unset it, describe it in a \
         [[credential]] section, or use --credentials inside"
    )]
    UnsupportedVariable(OsText),
    #[error(
        "{0} is a credential that cannot be kept outside, and the command could read it; move it \
         away, list it under `block` in a policy, or use --credentials inside"
    )]
    UnsupportedFile(OsText),
    #[error(
        "`{key}` in {path} is a credential that cannot be kept outside; take it out and export the \
         key as a variable, or use --credentials inside"
    )]
    UnsupportedKey { key: OsText, path: OsText },
    #[error("cannot tell whether {path} holds a credential: {cause}")]
    Malformed { path: OsText, cause: Malformed },
    #[error(
        "argument {0} of the command looks like a key, and any process can read a command line; \
         export the key as a variable"
    )]
    KeyInArgument(usize),
    #[error("the settings that the command is given have a key in them; export it as a variable")]
    KeyInSettings,
    #[error(
        "--env gives {0} on the command line, which any process can read; export the variable \
         instead"
    )]
    KeyInOption(OsText),
    #[error(
        "the real {name} is also in {place}, where the command could read it; take it out there"
    )]
    Exposed { name: String, place: String },

    #[error("{0} is not one line of printable ASCII without spaces, so no header can carry it")]
    NotToken(String),
    #[error(
        "the login in {path} cannot be kept outside: {cause}; log in again, or use --credentials inside"
    )]
    Login { path: OsText, cause: LoginError },
    #[error("a command could have planted the link to {0}; put the file itself there")]
    PlantedLink(OsText),
    #[error(
        "{name} is limited to one repository, and {why}; set repository = \"OWNER/NAME\" under \
         [credentials] in your policy"
    )]
    NoRepository { name: String, why: &'static str },

    #[error("credentials cannot be kept outside with neither a writable HOME nor /tmp")]
    NowhereToWrite,
    #[error("cannot make a placeholder: {0}")]
    Random(getrandom::Error),
    #[error("cannot ask the kernel whose a socket is ({0}); it needs the module tcp_diag")]
    SocketTable(Errno),
    #[error(transparent)]
    Running(#[from] RunningError),
    #[error(transparent)]
    Unexamined(#[from] Unexamined),
}

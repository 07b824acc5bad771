//! Writes a man page for `inbounds` and for each subcommand into the given directory.

fn main() -> std::io::Result<()> {
    let directory = std::env::args_os()
        .nth(1)
        .ok_or_else(|| std::io::Error::other("usage: manuals DIRECTORY"))?;
    clap_mangen::generate_to(inbounds::command(), directory)
}

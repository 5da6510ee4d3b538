use bat::style::List;
use clap::Arg;

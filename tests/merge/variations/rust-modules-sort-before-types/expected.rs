use bat::style::List;
use bat::Mode;
use clap::Arg;

use bat::Mode;
use clap::Arg;

init();
configure();

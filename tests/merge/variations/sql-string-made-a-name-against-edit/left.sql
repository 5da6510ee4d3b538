SELECT "name" FROM boat;

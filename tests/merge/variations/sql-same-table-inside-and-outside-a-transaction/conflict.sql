<<<<<<< left
CREATE TABLE pier (id INTEGER);
=======
CREATE TABLE pier (depth REAL);
>>>>>>> right
BEGIN;

CREATE TABLE boat (id INTEGER);

COMMIT;

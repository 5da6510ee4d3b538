-- A pier holds boats.
CREATE TABLE boat (id INTEGER);

CREATE TRIGGER boat_gone AFTER DELETE ON boat
    BEGIN
      DELETE FROM trip WHERE boat_id = OLD.id;
    END;

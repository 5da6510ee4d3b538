<<<<<<< left
SELECT "name" FROM boat;
=======
SELECT 'flag' FROM boat;
>>>>>>> right

const a = 1;
<<<<<<< left
export default a;
=======
export default function b() {}
>>>>>>> right

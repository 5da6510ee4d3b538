fn f<T: A>(t: T) {}

fn f<T: A + B>(t: T) {}

import a from 'a';
import './reset.css';
run(a);

import a from 'a';
import './reset.css';
import './theme.css';
run(a);

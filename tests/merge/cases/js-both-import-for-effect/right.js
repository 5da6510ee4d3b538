import a from 'a';
import './theme.css';
run(a);

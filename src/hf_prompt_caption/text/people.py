"""Nouns for people. Made by recipes/build_people.py from WordNet, whose notice follows."""

# This software and database is being provided to you, the LICENSEE, by Princeton University under the following
# license. By obtaining, using and/or copying this software and database, you agree that you have read, understood, and
# will comply with these terms and conditions.: Permission to use, copy, modify and distribute this software and
# database and its documentation for any purpose and without fee or royalty is hereby granted, provided that you agree
# to comply with the following copyright notice and statements, including the disclaimer, and that the same appear on
# ALL copies of the software, database and documentation, including modifications that you make for internal use or for
# distribution. WordNet 3.0 Copyright 2006 by Princeton University. All rights reserved. THIS SOFTWARE AND DATABASE IS
# PROVIDED "AS IS" AND PRINCETON UNIVERSITY MAKES NO REPRESENTATIONS OR WARRANTIES, EXPRESS OR IMPLIED. BY WAY OF
# EXAMPLE, BUT NOT LIMITATION, PRINCETON UNIVERSITY MAKES NO REPRESENTATIONS OR WARRANTIES OF MERCHANT- ABILITY OR
# FITNESS FOR ANY PARTICULAR PURPOSE OR THAT THE USE OF THE LICENSED SOFTWARE, DATABASE OR DOCUMENTATION WILL NOT
# INFRINGE ANY THIRD PARTY PATENTS, COPYRIGHTS, TRADEMARKS OR OTHER RIGHTS. The name of Princeton University or
# Princeton may not be used in advertising or publicity pertaining to distribution of the software and/or database.
# Title to copyright in this software, database and any associated documentation shall at all times remain with
# Princeton University and LICENSEE agrees to preserve same.

NOUNS = """
abator abbe abbess abbot abbreviator abdicator abductor abetter abettor abhorrer abiogenist abjurer abnegator
abolitionist abomination abominator aborigine abortionist abridger abrogator absconder abseiler absentee absolver
abstainer abstracter abstractor abuser abutter academician accommodator accompanist accompanyist accomplice accordionist
accoucheur accoucheuse accountant accused accuser achiever acolyte acoustician acquirer acrobat actor actress actuary
addlehead addressee adducer adjudicator adjuster adjustor adman administrator admirer admonisher adoptee adopter adorer
adulator adulterer adulteress advancer adventurer adventuress adversary advertiser advertizer advisee adviser advisor
advocator aeon aerialist aeronaut aerophile aesthete aesthetician aetiologist affiant affirmer aficionado aggravator
aggregator aggressor agitator agriculturalist agriculturist agronomist aide aircraftman aircraftsman aircrewman airhead
airman airwoman alarmist albino alcalde alchemist alderman algebraist alienator alienee alienist alienor aliterate alky
allayer allegoriser allegorizer allergist alliterator allocator almoner almsgiver alphabetiser alphabetizer alpinist
altoist altruist alumna alumnus amah amalgamator amanuensis ambassador ambassadress ambler ambusher ameer amigo amir
amora amoralist amorist amputator amputee anaesthetist anagnost analogist analphabet analysand analyst anarchist
anathema anatomist ancestor ancestress anchorite anchorman anchorperson androgyne anecdotist anesthesiologist
anesthetist angel angiologist anglophil anglophile anglophobe animator annalist annihilator annotator announcer annoyer
annuitant anointer anomalist answerer anthologist anthropologist anthropophagite anthropophagus anticipator antifeminist
antihero antipope antiquary aper aphorist apiarist apiculturist apologist apostle apothecary apotheosis apparatchik
apparition appeaser applauder applicant appointee appraiser appreciator apprehender appropriator approver aquanaut
arbiter arbitrager arbitrageur arbitrator arboriculturist arborist archaeologist archaist archbishop archdeacon
archduchess archduke archeologist archer archimandrite architect archivist archpriest arguer arianist aristocrat
arithmetician armiger armorer armourer arouser arranger arriver arriviste arrogator arrowsmith arsonist articulator
artificer artilleryman artisan artist artiste ascender asker aspirer assailant assassin assassinator assaulter assayer
assemblyman assemblywoman assenter asserter assessee assessor asseverator asshole assignee assignor assimilator
astrogator astrologer astrologist astronaut astronomer astrophysicist atavist athlete attacker attempter attendee
attender attestant attestator attester attestor attorney attracter attractor auditor aunt auntie aunty auspex auteur
authenticator authoress authoriser authorizer autobiographer autochthon autocrat autodidact automobilist avatar avenger
aviator aviatress aviatrix avower ayah ayatollah baas babe baboo babu babyminder babysitter bacchant bacchante
bachelorette backbencher backbiter backer backpacker backslapper backslider backstroker backwoodsman bacteriologist
baddie badgerer baggageman bagman bagpiper bailee bailiff bailor bairn baker baldhead baldy balker balladeer ballerina
balletomane balloonist ballplayer bambino banderillero bandit bandleader bandmaster bandsman banker banneret banshee
banshie bantamweight bargainer bargee bargeman barkeep barkeeper barmaid barman barnburner barnstormer baron baroness
baronet barrater barrator barrister bartender barterer barytone basileus basketeer basketmaker basketweaver bassist
basso bassoonist bather batman batsman battler baulker bawd bawler beachcomber beadle beadsman bearer beatnik beau
beautician bedesman bedfellow bedlamite bedwetter beefeater beekeeper begetter beggarman beggarwoman beginner beguiler
begum behemoth beholder beldam beldame believer bellboy belle bellhop bellman bellower bellyacher benedick benefactor
benefactress berk berserker besieger bestower betrayer bettor bibliographer bibliophile bibliopole bibliopolist
bibliothec bibliotist bicycler bicyclist bidder bigamist bigot bigwig bilingualist billionaire bimbo bimetallist binger
biochemist biographer biologist biophysicist birdbrain birder biter blabbermouth blackamoor blackmailer blacksmith
blasphemer blaster bleeder blighter blockhead blogger bloke blowhard blubberer bludgeoner bluecoat bluejacket bluenose
bluestocking bluffer blunderer blusterer boarder boaster boatbuilder boatman boatswain bobby bobbysoxer bodybuilder
bodyguard boffin bogeyman bolshie bombardier bondholder bondmaid bondman bondsman bondswoman bondwoman bonehead
bonesetter booger boogeyman bookbinder bookdealer booker bookie bookkeeper booklover bookmaker bookman bookseller
bookworm boomer boor bootblack bootlegger bootlicker bootmaker boozer borderer borrower bosun botanist botcher
boulevardier bouncer bounder bowdleriser bowdlerizer bowman boyfriend bozo bracero bragger brainiac brainworker brakeman
brawler breadwinner breaststroker breeder brewer briber bricklayer bride bridegroom bridesmaid brigadier brigand
broncobuster brother browser bruiser buckaroo buckeroo buddy buffoon bugaboo bugbear bugler bugologist bullfighter
bullyboy bumbler bumpkin bungler bunkmate bunter bureaucrat burgher burglar burgomaster burgrave bursar busboy
bushwhacker businessman businessperson businesswoman busker busman buster busybody butler butterfingers buttinsky buyer
bystander cabalist cabby cabdriver cabinetmaker cabman cacodaemon cacodemon cadet cadger caffer caffre cager calif
caliph calligrapher calligraphist cameraman campaigner campmate candidate candlemaker candymaker cannibal cannoneer
canoeist cantor canvasser capo captor capturer carabineer carabinier carbineer cardholder cardiologist cardsharp
cardsharper careerist caregiver caretaker carhop caricaturist carillonneur caroler caroller carouser carper carpetbagger
carrottop cartographer cartoonist caseworker castaway castrato casualty casuist cataloger cataloguer catamite catcher
catechist catechumen caterer cattleman cavalryman caveman caviler caviller celebrant celebrater celebrator celebrity
cellist cenobite centaur centerfielder centurion ceramicist ceramist chairperson chairwoman challenger chambermaid
changeling chapelgoer chaplain chargeman charioteer charlatan charmer charwoman chauffeuse chauvinist chawbacon
cheapskate cheater chebab cheerer cheerleader cheesemonger chef chemist cherub chewer chieftain child chiliast
chimneysweep chimneysweeper chiromancer chiropodist chiropractor chiseler chiseller chit choirboy choirmaster chooser
choragus choreographer chorine chorister chosen chronicler chump churchgoer churchman churchwarden churl chutzpanik
cicerone cinematographer citizen claimant clansman clanswoman clarinetist clarinettist classicist classifier classmate
claustrophobe clergyman cleric clericalist climatologist clinician cloakmaker clockmaker clocksmith clothier
coachbuilder coachman coadjutor coalman coastguardsman coauthor coaxer cobber cockatrice cocksucker coconspirator
coddler codefendant coder codetalker codger coenobite cofounder cognoscente coiffeur coiffeuse coiner collaborationist
collaborator colleague colleen collegian collier colonel colonialist coloniser colonist colonizer coloratura colorist
colossus columnist comedian comedienne comer commandant commander commando commentator commie commissar commissionaire
commissioner committeeman committeewoman commodore commoner communicant communicator compatriot compeer competitor
compiler complainant complainer complexifier composer compositor compromiser comptroller comrade conceiver
concessionaire concessioner conchologist concierge conciliator concubine conductress confectioner conferee conferrer
confessor confidant confidante confrere confuter congregant congressman congresswoman conjurer conjuror connoisseur
conqueror conquistador conservationist conservativist conservator consignee consigner consignor conspirator constable
constitutionalist constructivist constructor consul consultant consumer contadino contender contestant contestee
contester contortionist contrabandist contractor contrapuntist contrarian contributor contriver controversialist
convener conventioneer conversationalist conversationist conveyancer coolie cooly cooperator coordinator copartner
copilot coppersmith copycat copyist copyreader copywriter coreligionist corespondent cornerback cornetist cornhusker
coroner cosigner cosmetician cosmetologist cosmographer cosmographist cosmologist cosmonaut cosmopolite costermonger
costumer costumier cotenant cottager cottier councillor councilman councilwoman counsellor counselor counterdemonstrator
counterfeiter counterman counterperson counterrevolutionist counterspy counterwoman countess countryman countrywoman
courier courtesan courtier cousin couturier coward cowboy cowgirl cowhand cowherd cowman cowpoke cowpuncher coxswain
crackpot cracksman crafter craftsman cragsman crammer craniologist crapshooter crasher creditor cretin crewman cricketer
crier criminologist critic crofter crone crony crooner cropper crossbencher crosspatch croupier cruiserweight crusader
crybaby cryptanalyst cryptographer cryptologist crystallographer cuirassier culprit cultist cummings cunctator cunt
cupbearer curandera curandero curate curator curmudgeon custodian customer cutler cutpurse cybernaut cyberpunk cyborg
cyclist cymbalist cynic cytogeneticist cytologist czar czarina czaritza dacoit dada daddy daemon dago daimon dairymaid
dairyman dakoit dalesman dallier dame damoiselle damosel damozel damsel dancer danseur danseuse darkey darkie darky
darner dauber daughter dauphin dawdler dayboy daydreamer daygirl deacon deaconess deadbeat dealer dean dearest dearie
deary debaser debater debauchee debaucher debitor debtor debutante decedent deceiver decipherer deckhand declarer
decorator defalcator defamer defaulter defeatist defecator defector defendant defender defiler defrauder degrader
deipnosophist deity delayer deliveryman demagog demagogue demander demigod demimondaine demiurge demographer
demographist demon demonstrator dentist denturist departer deponent deportee deposer depositor depreciator depressive
deputy dermatologist dervish descender deserter designer deskman desperado despoiler despot detainee detective
determinist detractor deviationist devisee deviser devisor devotee devourer diabolist diagnostician dialectician diarist
dibbuk dichromat dick dickhead dictator diehard diemaker diesinker dieter dietician dietitian differentiator dignitary
dillydallier dimwit dingbat diplomat diplomate diplomatist dipsomaniac director disarmer disbeliever disburser disciple
disciplinarian discoverer discriminator discussant disentangler disparager dispatcher disprover disputant dissembler
disseminator dissenter dissimulator distiller distortionist disturber diva diversionist diviner divorcee djinn djinni
djinny docent docker dockhand dockworker dodderer doer doge dogfighter dogmatist dogsbody dolt dominatrix domine dominee
dominie dominus donee donna donor doofus doorkeeper doorman doppelganger dork dosser dotard doubter doula dowager doxy
doyen doyenne draftee drafter draftsman draftsperson dragoman dramatist draper draughtsman drawee drawler dreamer
dressmaker dribbler drifter drinker driveller drooler dropkicker dropout drover druggist drumbeater drummer drunkard
dryad dualist duce duchess ducky dude dueler duelist dueller duellist duenna duffer duke dulcinea dullard dumbass dunce
dunderhead dunker dustman dweeb dweller dybbuk dyer dynamiter dynamitist dynast earl earner earthling earthman easterner
eavesdropper eblis ecdysiast eclecticist ecologist econometrician econometrist economiser economist economizer ectomorph
editor editorialist educatee educationalist educationist educator effecter effector effendi egghead egoist egomaniac
egotist ejaculator elector electrician electrocutioner electrologist electroplater electrotherapist elegist elitist
elocutionist emancipationist emancipator embalmer embassador embezzler embodiment embroiderer embroideress embryologist
emeer emigrant emigre emigree emir emissary empiricist employee employer empress emptor emulator enchanter enchantress
encroacher encyclopaedist encyclopedist endocrinologist endodontist endomorph endorser enforcer engraver enjoyer
enlistee enologist enophile enquirer enrollee enterpriser entertainer enthusiast entomologist entrepreneur enumerator
environmentalist envoy enzymologist eparch epicure epidemiologist epigon epigone epistemologist equalitarian equerry
equivocator eradicator eremite escalader escapee escapist escapologist eschatologist esquire essayer essayist esthete
esthetician estimator etcher ethician ethicist ethnarch ethnographer ethnologist ethologist etiologist etymologist
eudaemon eudemon eulogist eunuch evacuee evaluator evangelist everyman evildoer evolutionist examinee examiner exarch
exchanger exciseman excogitator excursionist excuser executant executioner executor executrix exegete exhibitioner
exhibitionist exhibitor exodontist exorciser exorcist expat expender experimenter exploiter explorer exponent exporter
expositor expounder expurgator exterminator extern extoller extortioner extortionist eyeful fabricator fabulist
facilitator factotum faddist faerie faery fairy fakeer faker fakir falangist falconer faller falsifier famulus fancier
fantasist fantasm fantast faqir faquir farmer farmerette farmhand farrier fascista fashionmonger fathead fatso
faultfinder faun fauvist fawner featherweight fella fellah feller fellow felon fencer fencesitter fermentologist
ferryman fetishist fiance fiancee fibber fiddler fielder fieldhand fieldsman fieldworker fiend figurer filer
filibusterer filicide fille filmmaker finagler finalist firedrake firefighter fisherman fishmonger fishwife flagellant
flamen flanker flapper flatfoot flatmate flatterer flautist flibbertigibbet flier flogger floorwalker floozie floozy
flouter flunkey flunky flutist flyweight foeman fogey fogy follower fomenter fondler foodie footballer footman footpad
footslogger forager forebear forecaster forefather foreigner forelady foreman foremother foreperson forerunner forewoman
forger forgiver fornicator fornicatress fortuneteller fossilist fosterling foundling foundress framer fratricide
freebooter freedman freedwoman freeholder freelancer freeloader freeman freethinker freewheeler freewoman frequenter
fresher friar friend frogman frontbencher frontiersman frontierswoman frotteur fruiterer frump fucker fuckhead fuckup
fugleman fumbler funambulist functionalist functionary fundraiser furrier fusilier fusspot gadabout gadgeteer gaffer
gagman gagster gagwriter gainer galoot galvaniser galvanizer gambist gambler gamekeeper gamin gamine ganef ganger
gangsta gangster ganof gaolbird gaoler garbageman gardener garmentmaker garroter garrotter gasman gastroenterologist
gastronome gatecrasher gatekeeper gatherer gaucho gawker gazetteer geek geezer geisha gendarme genealogist generalissimo
generalist geneticist genie genitor genius gent gentleman gentlewoman geographer geologist geomancer geometer
geometrician geophysicist geriatrician gerontologist ghostwriter ghoul giantess giggler gigolo gilder ginzo gipsy girl
girlfriend gitana gitano giver gladiator glassblower glassmaker glassworker glazer glazier gleaner globetrotter
glossarist gnome goalie goalkeeper goaltender goatherd goblin godchild goddaughter goddess godfather godmother godparent
godson goer gofer goldbeater goldsmith goldworker golfer goliard gondolier gondoliere goner gonif goniff goofball goon
gorger gospeler gospeller gossiper gossipmonger gouger gourmand gourmandizer governess grabber grader grammarian gramps
gran grandad grandaunt grandchild granddad granddaddy granddaughter grandee grandfather grandma grandmaster grandmother
grandnephew grandniece grandpa grandparent grandson grandstander granduncle granger grannie grantee granter grantor
graphologist gravedigger graverobber graybeard grazier greaseball greaser greengrocer greenhorn greenskeeper greeter
gremlin griever griffin grifter gringo grinner griot groaner grocer groomsman groundbreaker groundkeeper groundling
groundskeeper groundsman groupie groveler groveller grower growler grumbler grump gryphon guarantor guardian guardsman
guerilla guerrilla guesser guestworker guitarist gulper gunman gunner gunrunner gunslinger gunsmith guru guttersnipe
guvnor guzzler gymnast gymnosophist gynaecologist gynandromorph gynecologist gypsy haberdasher habitant habitue hacker
hadji haematologist haemophile haemophiliac haggler hagiographer hagiographist hagiologist hairdresser hairsplitter
hairstylist haji hajji hakeem hakim halberdier halfback handicapper handler handyman hangman haranguer harasser
hardliner hardwareman harlot harmoniser harmonizer harper harpist harpooneer harpooner harpsichordist harridan
hatemonger hater hatmaker hatter hauler haulier hawker hawkshaw hayseed hazan headcounter headhunter headliner headman
headmaster headmistress headsman headwaiter healer hearer heartbreaker heartthrob heavyweight heckler hedger hedonist
heir heiress hellcat hellhound hellion helmsman helot helper helpmate helpmeet hematologist hemiplegic hemophile
hemophiliac henchman herbalist herdsman heretic heritor hermit heroine herpetologist hesitater hesitator hewer hierarch
highbinder highflier highflyer highjacker highwayman hijacker hiker hillbilly hippie hippy hipster hireling hirer hisser
histologist historian historiographer histrion hitchhiker hitman hitter hoarder hoaxer hobbit hobbledehoy hobbler
hobbyist hobgoblin hobo hodman hoister holdout holdover holidaymaker hombre homebody homeboy homebuilder homegirl
homemaker homeopath homeowner homesteader homoeopath homophobe homunculus honcho honeymooner honkey honkie honky honoree
hoodlum hoofer hooligan hoper hornist horologer horologist horseman horseshoer horsewoman horticulturist hosier hostage
hosteller hostess hostler hotelier hotelkeeper hotelman hothead hotshot houri housebreaker housebuilder housefather
houseguest householder househusband housekeeper housemaid houseman housemaster housemate housemother housewife
housewrecker hoyden hubby huddler hugger humdinger hummer humorist humourist hunk huntress huntsman hurdler hurler
husbandman hussar hussy hustler hydrologist hydromancer hygienist hymie hyperope hypnotiser hypnotist hypnotizer
hypocrite ianfu iceman ichthyologist iconoclast idealist idealogue ideologist ideologue idiot idler idolater idolatress
idoliser idolizer ignoramus illusionist illustrator imam imaum imbiber imitator immigrant immunologist impersonator
importee importer imposter impostor impresario inamorata inamorato incarnation inciter incubus indexer indigen indigene
indorser inductee industrialist infant infanticide infantryman infidel infielder infiltrator informant informer ingenue
ingrate inhabitant inheritor inheritress inheritrix initiator inmate innkeeper innovator inoculator inpatient inquirer
inquisitor insider inspector inspirer instigant instigator instructor instructress instrumentalist insurrectionist
intercessor interlocutor interloper intermediary intermediator interne internee internist internuncio interpreter
interrogator intersex intervenor interviewee interviewer intriguer intruder invader invalidator inventor investigator
investor invigilator invitee ironist ironman ironside ironworker irredentist irreligionist irridentist islander jabberer
jackanapes jailbird jailer jailor janissary janitor jawan jaywalker jazzman jeerer jerker jester jeweler jeweller
jigaboo jingo jingoist jinnee jinni jobber jobholder jogger joiner jokester jongleur journalist journeyer journeyman
juggler junkie junky jurist juror juryman jurywoman justiciar justiciary justifier kabbalist kafir kalif kaliph keeper
kelpy keyboardist khalif khalifah kibbutznik kibitzer kicker kiddy kidnaper kidnapper kike killjoy kindergartener
kindergartner kinsman kinsperson kinswoman kisser kleptomaniac klutz knacker knitter knower knucklehead kolkhoznik kook
laborer labourer lacer lackey laddie ladino lady ladylove lagger laird lamenter lamia laminator lamplighter lampooner
lancer landgrave landholder landlady landlord landlubber landman landowner landscaper landscapist landsman langlaufer
languisher lapidarist lapidator lapidist larcener larcenist lascar lasher lass lassie latecomer laudator laugher
laughingstock laundress laundryman laundrywoman lawbreaker lawgiver lawmaker lawman lawyer layabout layman layperson
lazar lazybones leaker leaper learner leaseholder leatherneck leaver lech lecher lector lecturer ledgeman lefthander
lefty legate legatee legionary legislator lender lensman leper lepidopterist lepidopterologist leprechaun lessee lessor
letch letterer letterman leveler leveller leviathan lexicographer lexicologist liar libber libeler liberalist liberator
libertarian librarian librettist licensee licenser licentiate liegeman lieutenant lifeguard lifer lifter liftman
lighterman limey limner limnologist limper linebacker lineman linendraper linesman lingerer linguist linkboy linkman
linksman liquidator lisper listener lithographer lithomancer litigant litigator litterateur litterbug litterer liturgist
liveryman loader loather lobbyist lobsterback lobsterman locater locator lockkeeper lockman lockmaster locksmith locum
lodger logger logician logistician logomach logomachist lohan loiterer loner longbowman longshoreman looker looney
looter loser loudmouth lout lover lowerclassman lowlife loyalist lubber lulu lumberman luminary lummox lumper luncher
lunger lunkhead lurcher lurker lutanist lutenist luthier lutist lycanthrope lyricist lyrist macebearer macer machinator
machinist macroeconomist macushla madam madame madman madrigalist madwoman maenad maestro mafioso magdalen magician
magistrate magnate magnifico magus maharaja maharajah maharanee maharani mahatma mahout maid maidservant mailman maimer
maintainer majorette malacologist malahini malefactor malfeasant maligner malik malingerer maltman maltreater maltster
mama mamma mammalogist mammy manager manageress mandatary mandator maneuverer mangler manicurist manipulator manoeuvrer
manservant manslayer mantichora manticora manticore mantiger manumitter mapper marathoner marauder marcher marchioness
margrave mariner marketer marksman marquess martinet marveller mascot masker masochist masquer masquerader massager
masseur masseuse masturbator matador matcher matchmaker mater materfamilias materialist mathematician matman matriarch
matricide matrikin matrisib matron mauler maven mavin mayor mayoress meanie measurer meatman mechanist medalist
medallist meddler mediator mediatrix medico meeter megalomaniac melancholiac meliorist melter member memoriser memorizer
memsahib mender mensch mensh mentioner mercer merchandiser merchant mermaid merrymaker mesmerist mesmerizer mesomorph
messenger messiah messmate mestiza mestizo metalhead metallurgist metalworker meteorologist metic mezzo microbiologist
microeconomist microscopist middlebrow middleman middleweight midinette midshipman midwife mikado militarist militiaman
milkmaid milkman milksop millenarist milliner millionaire millionairess millwright milord mimer mimicker minder miner
mineralogist mineworker miniaturist minion minter minx misanthrope misanthropist misbeliever miscreant miser misfit
misleader misogamist misogynist missioner missis missus missy mistress mixologist mnemonist moaner mobster modeler
modeller moderationist modernist modiste molester moll mollycoddler momma mommy monarchist monetarist moneyer
moneygrubber moneylender moneymaker moneyman monitrice monk monochromat monogamist monogynist monologist monomaniac
monopoliser monopolist monopolizer monotheist monstrosity moocher moonlighter moonshiner mopper moppet moralist moron
morosoph mortgagee mortgager mortgagor mortician mossback motherfucker motorcyclist motorist motorman motormouth moujik
mountebank mounter mourner mover moviegoer muadhdhin muazzin muckraker mudslinger muezzin muggee mugger muggins mujahid
mujik mujtihad mulatto muleteer mumbler mummer mummy muncher muralist murderee murderer murderess murmurer musclebuilder
muscleman muser musher musician musicologist musketeer mutation mutilator mutineer mutterer muttonhead muzhik muzjik
muzzler mycologist mycophage mycophagist myope myrmidon mythologist nabob nagger nailer namer namesake nance nanna nanus
naprapath narc narcissist narcist narrator natator naturalist naturist naturopath navigator navvy nawab naysayer nebbech
nebbish necessitarian necker necromancer needer needlewoman needleworker negativist neglecter negotiant negotiator
negotiatress negotiatrix neocon neoconservative neologist neonate nephew nepotist nerd netkeeper netminder
neurobiologist neurolinguist neurologist neuroscientist neurosurgeon neutralist newbie newcomer newlywed newsagent
newsboy newscaster newsdealer newsman newsmonger newspaperman newspaperwoman newsperson newsreader newsvendor newswoman
newswriter nibbler niece nigga niggard nigger niggler nightbird nightrider nigra nihilist nincompoop ninja ninny niqaabi
nitpicker nitwit nobleman noblewoman nobody noctambulist nomad nominalist nominator nominee nonachiever nonattender
nonbeliever noncandidate noncitizen noncom nondrinker nondriver nonesuch nonmember nonparticipant nonperson nonreader
nonsuch nonworker normaliser normalizer nosher notability notary noticer novelist novice novillero nudger nudist nudnick
nudnik nullifier nullipara numen numerologist numismatist numismatologist numskull nuncio nurseling nursemaid nurser
nurseryman nursling nutcase nutritionist nutter nymphet nympho nympholept oarsman oarswoman objector obliger oboist
obscurantist observer obstetrician obstructionist occultist occupant occupier oceanaut oceanographer octoroon oculist
odalisque oddball odist oenologist oenophile offender offerer offeror officeholder officiant ogler ogre ogress oilman
oldster oldtimer oligarch ombudsman onanist oncologist oneiromancer onlooker onomancer operagoer ophthalmologist opposer
oppressor optician optimist optometrist orator orchestrator ordainer orderer ordinand organist orientalist originator
ornamentalist ornithologist orthodontist orthoepist orthopaedist orthopedist orthoptist osculator osteologer osteologist
osteopath osteopathist ostiarius ostiary ostler otolaryngologist otologist otorhinolaryngologist ouster outdoorsman
outdoorswoman outfielder outgoer outlander outlier outpatient outrider outsider overachiever overcomer overlord overseer
owner oyabun pacha pachuco pacificist packer packman padder paddler padre padrone paederast paediatrician paedophile
pageboy paladin palaeontologist paleface paleographer paleographist paleontologist pallbearer palmist palmister palooka
palsgrave pamperer pamphleteer pandar panderer panegyrist panelist panellist panhandler panjandrum pansexual pantomimer
pantomimist pantryman pantywaist papa paparazzo paperboy paperer paperhanger papoose pappa pappoose parachuter
parachutist parader paragrapher paralegal paramedic paramour paranoiac paraprofessional parapsychologist paratrooper
pardner pardoner paretic pariah parishioner parlormaid parlourmaid parodist parolee parricide parson partaker
participant partitionist partygoer pasha passenger passerby paster patentee pater paterfamilias pathfinder pathologist
patrial patriarch patricide patrikin patriot patrioteer patrisib patroller patrolman patron patroness patronne patsy
patternmaker patzer pauper pawer pawnbroker payee payer paymaster paynim peacenik pearler peasant peculator pedagog
pedagogue pedaler pedaller pedant peddler pederast pediatrician pediatrist pedlar pedodontist pedophile peeress
pendragon penetrator penman penologist penpusher pensionary pensioner pentathlete peon perceiver percussionist perfecter
perfectionist performer perfumer peri perinatologist periodontist perisher perjurer perpetrator persecutor personage
personification perspirer persuader peshmerga pessimist pesterer petitioner petter pettifogger phalangist phantasm
phantasma pharisee pharmacist pharmacologist philanderer philanthropist philatelist philhellenist philologist philologue
philomath philosopher philosophiser philosophizer phlebotomist phoner phonetician phonologist photographer
photojournalist photometrician photometrist phrenologist physician physicist physiologist physiotherapist phytochemist
phytologist pianist picador picaninny piccaninny pickaninny picker picklepuss picknicker pickpocket picnicker pigman
pigmy pilferer pilgrim pillager pillock pinchgut pinko pisser pistoleer pitchman placeholder placekicker placeman
placeseeker plagiariser plagiarist plagiarizer plainclothesman plainsman plaintiff plaiter plantsman plasterer
platelayer plater platitudinarian playactor playboy player playfellow playgoer playmaker playmate playwright pleader
pleaser pleb plebe pledgee pledger plenipotentiary plodder ploughboy ploughman ploughwright plowboy plower plowman
plowwright plugger plumber plunderer pluralist plutocrat podiatrist poet poetess poetiser poetizer pointsman poisoner
polack polemicist polemist policeman policewoman policyholder politician politico pollster polluter poltergeist
polyandrist polygamist polygynist polymath polytheist pommy pomologist ponce ponderer pontifex pontiff poof pooler poove
pope populariser popularizer populist pornographer portraitist portrayer portwatcher poser poseur poseuse posseman
possessor postilion postillion postman postmaster postmistress postponer postulant postulator posturer potboy potentate
pothead potholer pothunter potman potterer poulterer poultryman powderer powerbroker practician practitioner praetor
pragmatist prankster prater prattler preacher prebendary precentor preceptor predecessor predestinationist preemie
preemptor prefect prelate premie prentice presbyope presbyter preschooler presenter presentist preservationist president
pressman prestidigitator preteenager preterist pretor prevaricator prexy prickteaser priest priestess prig primigravida
primipara primogenitor prince princeling princess printmaker prioress prisoner privateersman prizefighter probationer
procrastinator proctologist procurator procurer procuress prodigy producer prof professor progenitor progeny
prognosticator programmer prohibitionist projectionist prole promisee promiser promisor promoter promulgator proofreader
propagator prophesier prophet prophetess propman proponent proposer propositus proprietor proprietress prosecutor
proselyte prospector prosthetist prosthodontist protagonist protectionist protector protege protegee protester
protozoologist provider provisioner provocateur provoker provost prowler proxy prude psalmist psephologist pseud
psychiatrist psycho psychoanalyst psycholinguist psychologist psychopath psychophysicist psychopomp psychotherapist
pteridologist publican publiciser publicist publicizer puddler pudge puerpera pugilist puller pundit punster punter
pupil puppeteer purchaser purist purser pursuer purveyor pushover putterer putz pygmy pyrographer pyromancer pyromaniac
pythoness qadi quadripara quadriplegic quadroon quaestor quaffer qualifier quarreler quarreller quarrier quarryman
quartermaster querier quester questioner quibbler quidnunc quietist quin quintipara quisling quitter quizmaster quizzer
quoter rabbi racialist racker raconteur radiobiologist radiochemist radiographer radiologist radiotherapist raftman
raftsman ragamuffin ragpicker ragsorter raider railbird railroader railwayman rainmaker raiser rajah rakehell rambler
rancher ranee rani ranker ranter raper rapist rappeller rapporteur rapscallion rascal ratepayer ratifier ratiocinator
raver ravisher reader realist reasoner rebuker rebutter receptionist recidivist recipient recitalist reciter reckoner
reconciler recoverer recruiter rector redactor redcap redcoat redheader redneck reeler reenactor referral refiner
refinisher refugee refuter regicide registrant registrar reincarnation reliever religionist remunerator renovator renter
rentier repairer repairman reporter reproacher reprover requester rescuer researcher reservist resister respecter
responder restauranter restaurateur rester restorer retailer retaliator retiree retreatant reveler reveller revenuer
reversioner reversionist reviewer reviser revisionist revivalist revolutionist rewriter rhabdomancer rhetorician
rheumatologist rhinolaryngologist rhymer rhymester rider ridiculer rifleman righthander ringer ringleader ringmaster
rioter ripper ritualist roadhog roadman roamer roarer robber rogue roisterer rollerblader roofer rookie roomer roomie
roommate rooter ropedancer ropemaker roper ropewalker rotter roue roughneck roughrider roundhead roundsman rouser
roustabout rover rower royalist rubbernecker rube ruffian ruiner ruminator rumormonger rumourmonger rumrunner runt
ruralist rusher rustler saboteur sabra sachem sacrificer sacristan saddhu saddler sadhu sadist sadomasochist safebreaker
safecracker sagamore sahib sailmaker salesclerk salesgirl saleslady salesman salesperson saleswoman salter salutatorian
saluter salvager salvor samurai sandbagger sandboy sandman sandwichman sangoma sannup sannyasi sannyasin sanyasi saphead
sapper sartor satirist satrap satyr saunterer savant sawbones saxist saxophonist scalawag scallywag scalper scammer
scandalmonger scapegoat scapegrace scaremonger scatterbrain scattergood scenarist sceneshifter sceptic schemer schlemiel
schlepper schlimazel schlockmeister schmo schmoozer schmuck schnook schnorrer scholar scholiast schoolboy schoolchild
schoolfellow schoolfriend schoolgirl schoolmarm schoolmate schoolmistress schoolteacher scientist sciolist scion scoffer
scofflaw scolder scorekeeper scorer scorner scoundrel scourer scourger scouter scoutmaster scrapper scrawler screecher
screener screenwriter screwballer scribbler scrimshanker scriptwriter scrivener scrooge scrounger scrutineer scrutiniser
scrutinizer sculler scullion sculptor sculptress sculpturer seafarer seaman seamster seamstress secessionist seconder
sectarist sectary secularist secundigravida securer seducer seductress seedman seedsman seer segregationist segregator
seigneur seignior seismologist seizer selectman selectwoman seller semanticist semifinalist seminarian seminarist
semiotician semipro semiprofessional sempstress senator sendee seneschal sensationalist sensualist sentimentalist
sentinel sentry separationist septuagenarian seraph serf sergeant sericulturist serjeant sermoniser sermonizer
serologist servant serviceman servitor settler settlor sexpot shadower shaheed shaitan shaman shammer shamus shanghaier
sharecropper shareholder shareowner sharer sharper sharpy shaytan shedder sheepherder sheepman shegetz sheik sheika
sheikh sheikha sheller shelver shepherdess sheriff sherlock shielder shiksa shikse shingler shipbuilder shipmate
shipowner shipper shipwright shirker shirtlifter shirtmaker shithead shitter shlemiel shlepper shlimazel shlockmeister
shmo shmuck shnook shnorrer shocker shoeblack shoemaker shogun shopaholic shopkeeper shoplifter shopper shopwalker
shortstop shouter shover showgirl showman shuffler shutterbug shylock shyster sibling sibyl sidekick sidesman
sightreader sightseer signaler signaller signalman signatory signer signior signor signora signore signorina silenus
silversmith silverworker simperer simpleton singer sinner sipper sirdar sirrah sister skateboarder skater skeptic skier
skinflint skinhead skirmisher skivvy skulker skycap skydiver slacker slanderer slapper slattern slaughterer slaveholder
slavey slayer sledder sleepwalker sleepyhead slinger slob slobberer slogger slopseller sloucher sloven slowcoach
slowpoke slugabed sluggard slugger slumberer slut slyboots smallholder smarta smasher smiler smirker smoothy smotherer
smuggler snacker snarer snatcher sneerer sneezer sniffer sniffler sniper snitcher sniveler sniveller snob snooper snoot
snorer snot snowboarder snuffler sobersides socialiser socialite socializer sociobiologist sociolinguist sociologist
sociopath sodalist sodbuster sodomist sodomite softie softy sojourner solderer solicitor solitudinarian soloist solon
solver sommelier somnambulist somniloquist songstress songwriter sonneteer sonny soothsayer soph sorcerer sorceress
sorehead sorrower soubrette soul soundman sourpuss southpaw sower spaceman spacewalker spammer sparer specialiser
specialist specializer specifier spectre speculator speechifier speechmaker speechwriter speeder speedskater
spelaeologist speleologist spellbinder speller spelunker spewer spik spindlelegs spindleshanks spinmeister spinster
spitfire spitter spiv splitter spoilsport spokesman spokesperson spokeswoman sponger sportscaster sportsman sportswoman
sportswriter spotter spouse sprawler sprigger sprinter sprite sprog spurner spymaster squabbler squanderer squatter
squaw squinter squirmer stabber stableboy stableman stacker staffer stagehand stager staggerer stainer stakeholder
stalker stammerer standardiser standardizer stander starer starets starlet starveling statesman stateswoman stationer
stationmaster statistician stealer steamfitter steelmaker steelman steelworker steeplejack steerer steersman
stenographer stepbrother stepchild stepdaughter stepfather stepmother stepparent stepsister stepson stevedore steward
stewardess stickler stifler stigmatist stinter stippler stitcher stockbroker stockholder stockist stockjobber stockman
stocktaker stomper stonecutter stonemason stoner stonewaller stoolie stoolpigeon stooper storekeeper storyteller
stowaway strafer straggler stranger straphanger strapper strategian strategist strayer streaker streetwalker strider
strikebreaker stripling striptease stripteaser striver strongman struggler strumpet student stuffer stumblebum stumbler
stunner stupe stutterer styler stylist stylite subcontractor subdeacon subdivider subduer subeditor subjectivist
subjugator sublieutenant submariner submitter suborner subscriber subsidiser subsidizer subsister suburbanite subverter
subvocaliser subvocalizer succeeder successor succorer succourer succuba succubus suer sufferer suffragan suffragette
suffragist suggester suitor sultan summercater summercaters sunbather supercargo supergrass superintendent
supermarketeer supermarketer supermodel supermom superstar supervisor supplanter supplier supremacist suprematist
supremo surfboarder surfer surgeon surmounter surpriser surrealist surrenderer surveyor survivalist sustainer sutler
swaggerer swaggie swagman swain swami swashbuckler swayer swearer sweetie swellhead swimmer swindler swineherd swinger
switcher switchman swordsman sybarite sycophant syllogiser syllogist syllogizer sylph symboliser symbolist symbolizer
sympathiser sympathizer symphonist symposiarch symposiast syncopator syndic syndicalist syndicator synonymist
syntactician synthesist systematiser systematist systematizer systemiser systemizer tablemate tackler tactician tagalong
tagger tailback tailgater taker talebearer taleteller talker tallyman tamer tantaliser tantalizer taoiseach tapper
tapster taskmaster taskmistress taster tattletale taxer taxidermist taxidriver taximan taxman taxonomer taxonomist
taxpayer tchotchkeleh teacher teammate teamster techie technician technocrat technologist technophile technophobe
teenager teetotaler teetotalist teetotaller tekki telecaster telegrapher telegraphist teleologist telepathist telephoner
telephonist televangelist temp temporiser temporizer tempter temptress tenderfoot tenno tenorist tentmaker tergiversator
termagant termer terminator terrorist tertigravida testator testatrix testee testifier thane thaumaturge thaumaturgist
theatergoer theatregoer theologian theologiser theologist theologizer theoretician theoriser theorist theorizer
theosophist therapist theurgy thief thinker thirster throttler thrower throwster thug thunderbird thurifer thwarter
tiddler tightwad tike tiler timberman timeserver timpanist tinkerer tinner tinsmith tinter tippler tipster tiro titan
tither titterer toastmaster tobogganist toddler toff toiler toller tollgatherer tollkeeper tollman tomboy tomfool
toolmaker toper torchbearer toreador torero tortfeasor torturer tosser totemist toter totterer toucher toughie tourist
touter tovarich tovarisch towhead townee towner townie townsman towny toxicologist tracker tracklayer trader tradesman
traducer trafficker tragedian tragedienne trailblazer trainbandsman trainbearer trainee trainman trainmaster traitor
traitress tramper trampler transactor transcendentalist transcriber transexual transferee transferer transferor
transferrer transgressor translator transmigrante transplanter trapper trapshooter traveler traveller traverser
treasonist treasurer treater trekker trembler trencherman trespasser tribade tribesman tribologist tricker trickster
trier trifler triggerman trigonometrician tritheist triumvir troller trollop trombonist trooper troubadour troublemaker
troubler troubleshooter trouper trucker truckler trudger truelove trustbuster trustee truster trustor tsar tsarina
tsaritsa tugger turncoat turnkey turtler tutee twaddler twat twerp twiddler twiner twirler tycoon tympanist typesetter
typist typographer tyrant tyro tzar tzarina unbeliever uncle underachiever underboss underclassman underdog undergrad
undergraduate underling underperformer undersecretary underseller undertaker underwriter undine undoer unfastener
unicorn unicyclist unilateralist unionist unperson unraveler unraveller untier upbraider upholder upholsterer uprooter
upsetter upstager uranologist urchin urinator urologist user usherette usurer usurper utiliser utilizer utterer uxor
uxoricide vacationer vacationist vaccinator vaccinee vacillator valedictorian valuator valuer vamper vampire vandal
vanisher vanquisher vaquero varlet varnisher vassal vaticinator vaudevillian vaulter vaunter vegan vegetarian vendee
vender vendor venerator venter ventriloquist venturer verbaliser verbalizer verger verifier versifier vestryman
vestrywoman veterinarian vexer vibist vibraphonist vicar vicegerent vicereine victim victimiser victimizer victor
victualer victualler vigilante vilifier villager villain villainess villein vindicator vintager vintner violator
violinist violist violoncellist virago virologist viscount viscountess visitant visitor visualiser visualizer vitaliser
vitalist vitalizer viticulturist vivisectionist vizier vocaliser vocalist vocalizer vociferator voicer vomiter votary
voter vouchee voucher vower voyager voyeur vulcaniser vulcanizer vulgarian vulgariser vulgarizer wacko waddler waffler
wagerer waggoner waggonwright wagoner wagonwright waif wailer wainwright waiter waker wallah walloper wallpaperer wally
waltzer wanderer wangler wanker wannabe wannabee wanter warden warder wardress warehouseman warehouser warlock warlord
warmonger warrantee warranter warrantor warrener warrior washerman washerwoman washwoman wassailer waster wastrel
watcher watchmaker watchman watercolorist watercolourist waterer waterman waverer wayfarer weakling wearer weatherman
webmaster weeper weigher weightlifter weirdie weirdo weirdy weisenheimer welcher welcomer welder welsher wencher
werewolf westerner wetback wetnurse whacko wheedler wheelwright whiffer whiner whipper whippersnapper whisperer
whistleblower whitey whittler wholesaler whoremaster whoremonger whoreson widower widowman wife wight wigmaker
wildcatter wimp windbag windtalker winemaker wingback winger wingman winner wino wireman wirer wiretapper wiseacre
wisenheimer withdrawer withholder withstander witnesser wittol wivern wolfman woman womaniser womanizer wonderer wonk
woodcarver woodcutter woodman woodsman woodworker wooer woolgatherer woolsorter wordmonger wordsmith workaholic
workfellow workingman workman workmate worldling worrier worrywart worshiper worshipper wrangler wrester wrestler wretch
writer wrongdoer wuss wyvern xylophonist yachtsman yachtswoman yahoo yakuza yanker yardbird yardie yardman yardmaster
yawner yearner yeller yenta yeoman yeti yielder yobbo yobo yodeller yokel youngster younker youth yuppie zoologist
"""
